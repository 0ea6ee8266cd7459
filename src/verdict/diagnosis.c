#include "verdict/diagnosis.h"

static bool is_graver(enum mw_verdict one, enum mw_verdict other)
{
    return mw_verdicts[one].gravity > mw_verdicts[other].gravity;
}

/* A child that was followed to its end, but with no clear result, casts no doubt on the rest. */
const struct mw_process *mw_gravest(const struct mw_diagnosis *diagnosis,
                                    const struct mw_evidence *part, const struct mw_process *usual)
{
    mw_vec_each (process, &part->processes) {
        const struct mw_judgement *judgement = mw_judgement_of(diagnosis, process);
        if (judgement->headline &&
            (judgement->verdict != MW_VERDICT_UNKNOWN || !process->has.ending) &&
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
