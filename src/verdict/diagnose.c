#include "base/text.h"
#include "model/names.h"
#include "verdict/rules.h"

void mw_add_finding(struct mw_diagnosis *diagnosis, const char *kind, const char *advice,
                    const char *format, ...)
{
    mw_autobuffer summary = {0};
    va_list arguments;
    va_start(arguments, format);
    mw_buffer_vprintf(&summary, format, arguments);
    va_end(arguments);
    struct mw_stacks *stacks = &diagnosis->evidence->stacks;
    mw_vec_push(&diagnosis->evidence->findings, {kind, mw_intern(stacks, summary.bytes),
                                                 mw_intern(stacks, advice), diagnosis->process});
}

/* What ended a program outranks what might. Doubt outranks an all-clear. */
static int gravity_of(enum mw_verdict verdict)
{
    static const int gravities[MW_VERDICT_COUNT] = {
        [MW_VERDICT_RETAINED] = 7,      [MW_VERDICT_FRAGMENTED] = 7, [MW_VERDICT_OVERSIZED] = 7,
        [MW_VERDICT_OTHER_PROCESS] = 7, [MW_VERDICT_OOM_KILLED] = 6, [MW_VERDICT_MEMORY_ERROR] = 5,
        [MW_VERDICT_DEADLOCK] = 4,      [MW_VERDICT_LEAK] = 3,       [MW_VERDICT_GROWING] = 2,
        [MW_VERDICT_UNKNOWN] = 1,
    };
    return gravities[verdict];
}

void mw_conclude(struct mw_diagnosis *diagnosis, enum mw_verdict verdict, const char *format, ...)
{
    struct mw_process *process = diagnosis->process;
    if (process->headline && gravity_of(verdict) <= gravity_of(process->verdict))
        return;
    mw_autobuffer headline = {0};
    va_list arguments;
    va_start(arguments, format);
    mw_buffer_vprintf(&headline, format, arguments);
    va_end(arguments);
    process->verdict = verdict;
    process->headline = mw_intern(&diagnosis->evidence->stacks, headline.bytes);
}

const char *mw_describe_frame(struct mw_diagnosis *diagnosis, mw_frame_id frame)
{
    struct mw_stacks *stacks = &diagnosis->evidence->stacks;
    mw_autobuffer text = {0};
    mw_add_frame(&text, mw_frame_at(stacks, frame));
    return mw_intern(stacks, text.bytes);
}

static void add_gaps(struct mw_evidence *evidence, const mw_findings *gaps,
                     const struct mw_process *process)
{
    mw_vec_each (gap, gaps)
        mw_vec_push(&evidence->findings, {gap->kind, gap->summary, gap->advice, process, true});
}

static void diagnose_process(struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = diagnosis->process;
    if (process->is_outline)
        return;
    if (process->failure)
        mw_ask_failure(diagnosis);
    if (process->kill)
        mw_ask_kill(diagnosis);
    if (process->check)
        mw_ask_check(diagnosis);
    if (process->threads)
        mw_ask_deadlock(diagnosis);
    mw_ask_shape(diagnosis);
    mw_ask_pools(diagnosis);
    if (!process->check) /* whose quarantine would pass for free space */
        mw_ask_resident(diagnosis);
    add_gaps(diagnosis->evidence, &process->gaps, process);
}

/* Then those about the whole, unless the headline is, and then the other processes'. */
static void put_focus_first(struct mw_evidence *evidence)
{
    mw_findings sorted = {0};
    for (int group = 0; group < 3; group++)
        mw_vec_each (finding, &evidence->findings)
            if (group == (!finding->process                     ? !evidence->headline
                          : finding->process == evidence->focus ? !!evidence->headline
                                                                : 2))
                mw_vec_push(&sorted, *finding);
    mw_vec_deinit(&evidence->findings);
    evidence->findings = sorted;
}

const struct mw_process *mw_gravest(const struct mw_evidence *evidence,
                                    const struct mw_process *usual)
{
    /* In a recording, a child of which little is known does not cast doubt on the rest. */
    mw_vec_each (process, &evidence->processes)
        if (process->headline && (process->verdict || !mw_is_recorded(process)) &&
            gravity_of(process->verdict) > gravity_of(usual->verdict))
            usual = process;
    return usual;
}

static void doubt_if_partial(struct mw_evidence *evidence)
{
    mw_vec_each (gap, &evidence->gaps) {
        if (evidence->verdict != MW_VERDICT_CLEAN || !mw_equal(gap->kind, MW_UNREADABLE_FINDING))
            continue;
        evidence->verdict = MW_VERDICT_UNKNOWN;
        evidence->headline = mw_intern_format(&evidence->stacks, "%s, but not every recording could be read",
                                              evidence->headline ?: evidence->focus->headline ?: "Nothing is wrong");
    }
}

void mw_diagnose(struct mw_evidence *evidence, const char *const *allocators)
{
    struct mw_diagnosis diagnosis = {.evidence = evidence};
    mw_blame_init(&diagnosis.blame, &evidence->stacks, allocators);
    const struct mw_process *focus =
        evidence->processes.count && !mw_is_recorded(evidence->processes.items)
            ? evidence->processes.items
            : mw_evidence_focus(evidence);
    mw_link_threads(&diagnosis);
    mw_vec_each (process, &evidence->processes) {
        diagnosis.process = process;
        diagnose_process(&diagnosis);
    }
    focus = mw_gravest(evidence, focus);
    evidence->focus = focus;
    evidence->verdict = focus ? focus->verdict : MW_VERDICT_UNKNOWN;
    diagnosis.process = NULL;
    mw_ask_peers(&diagnosis);
    if (focus)
        mw_ask_job(&diagnosis);
    if (focus && mw_is_recorded(focus) && !evidence->focus->check)
        mw_ask_peak(&diagnosis);
    doubt_if_partial(evidence);
    add_gaps(evidence, &evidence->gaps, NULL);
    put_focus_first(evidence);
    mw_blame_deinit(&diagnosis.blame);
}
