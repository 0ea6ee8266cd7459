#include "diagnose/rules.h"

void mw_add_finding(struct mw_diagnosis *diagnosis, const char *kind, const char *advice,
                    const char *format, ...)
{
    mw_autobuffer summary = {0};
    va_list arguments;
    va_start(arguments, format);
    mw_buffer_vprintf(&summary, format, arguments);
    va_end(arguments);
    struct mw_stacks *stacks = &diagnosis->evidence->stacks;
    mw_vec_push(&diagnosis->evidence->findings,
                {kind, mw_intern(stacks, summary.bytes), mw_intern(stacks, advice)});
}

void mw_diagnose(struct mw_evidence *evidence, const char *const *allocators)
{
    struct mw_diagnosis diagnosis = {.evidence = evidence};
    mw_blame_init(&diagnosis.blame, &evidence->stacks, allocators);
    mw_ask_failed_calls(&diagnosis);
    mw_ask_peak(&diagnosis);
    mw_vec_each (gap, &evidence->gaps)
        mw_vec_push(&evidence->findings, *gap);
    mw_blame_deinit(&diagnosis.blame);
}
