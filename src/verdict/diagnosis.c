#include "verdict/diagnosis.h"

#include "base/text.h"

static bool is_graver(enum mw_verdict one, enum mw_verdict other)
{
    return mw_verdicts[one].gravity > mw_verdicts[other].gravity;
}

bool mw_missed_part_of_run(const struct mw_evidence *evidence)
{
    mw_vec_each (gap, &evidence->gaps)
        if (mw_matches_any(gap->kind, MW_PATTERNS("incomplete", "own-allocator", "*-program",
                                                  MW_FROM_MIDDLE_GAP)))
            return true;
    return false;
}

enum mw_verdict mw_verdict_without_fault(const struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = diagnosis->process;
    if (process->threads && mw_so_far(diagnosis)->headline) /* this keeps the stall's verdict */
        return MW_VERDICT_CLEAN;
    const bool is_whole =
        process->has.ending && process->ending != MW_SIGNALED &&
        (process->ending != MW_ENDED || process != diagnosis->evidence->processes.items);
    return is_whole && !mw_missed_part_of_run(diagnosis->evidence) ? MW_VERDICT_CLEAN
                                                                   : MW_VERDICT_UNKNOWN;
}

/* A child that is `unknown` only for the way that it ended casts no doubt on the rest. */
const struct mw_process *mw_gravest(const struct mw_diagnosis *diagnosis,
                                    const struct mw_evidence *part, const struct mw_process *usual)
{
    mw_vec_each (process, &part->processes) {
        const struct mw_judgement *judgement = mw_judgement_of(diagnosis, process);
        if (judgement->headline &&
            (judgement->verdict != MW_VERDICT_UNKNOWN || !process->has.ending ||
             judgement->is_blind || judgement->casts_doubt) &&
            is_graver(judgement->verdict, mw_judgement_of(diagnosis, usual)->verdict))
            usual = process;
    }
    return usual;
}

struct mw_finding *mw_add_finding(struct mw_diagnosis *diagnosis, const char *kind,
                                  const char *advice, const char *format, ...)
{
    const char *summary = mw_intern_arguments(&diagnosis->texts, format);
    return mw_vec_push(&diagnosis->findings,
                       {kind, summary, mw_intern(&diagnosis->texts, advice), diagnosis->process});
}

void mw_put_finding_first(struct mw_diagnosis *diagnosis)
{
    struct mw_finding *at = mw_vec_last(&diagnosis->findings);
    const struct mw_finding latest = *at;
    for (; at > diagnosis->findings.items && at[-1].process == latest.process; at--)
        at[0] = at[-1];
    *at = latest;
}

void mw_add_gap_findings(struct mw_diagnosis *diagnosis, const mw_gaps *gaps)
{
    mw_vec_each (gap, gaps)
        mw_add_finding(diagnosis, gap->kind, gap->advice, "%s", gap->summary)->is_gap = true;
}

void mw_conclude(struct mw_diagnosis *diagnosis, enum mw_verdict verdict, const char *format, ...)
{
    struct mw_judgement *judgement = mw_so_far(diagnosis);
    if (judgement->headline && !is_graver(verdict, judgement->verdict))
        return;
    judgement->verdict = verdict;
    judgement->headline = mw_intern_arguments(&diagnosis->texts, format);
}
