/* The verdicts, and how they rank. docs/verdicts.md gives the rules. */
#pragma once

#include "base/compiler.h"

enum mw_verdict {
    MW_VERDICT_UNKNOWN,
    MW_VERDICT_CLEAN,
    MW_VERDICT_RETAINED,
    MW_VERDICT_FRAGMENTED,
    MW_VERDICT_OVERSIZED,
    MW_VERDICT_OTHER_PROCESS,
    MW_VERDICT_OOM_KILLED,
    MW_VERDICT_MEMORY_ERROR,
    MW_VERDICT_LEAK,
    MW_VERDICT_GROWING,
    MW_VERDICT_DEADLOCK,
    MW_VERDICT_NO_DEADLOCK,
    MW_VERDICT_COUNT,
};

/* What ended a program is graver than what might end it, and doubt is graver than an all-clear. */
static const struct mw_verdict_kind {
    const char *name;
    int gravity;
    bool is_failure; /* it explains a failed request */
} mw_verdicts[MW_VERDICT_COUNT] = {
    [MW_VERDICT_RETAINED] = {"retained", 7, true},
    [MW_VERDICT_FRAGMENTED] = {"fragmented", 7, true},
    [MW_VERDICT_OVERSIZED] = {"oversized", 7, true},
    [MW_VERDICT_OTHER_PROCESS] = {"other-process", 7, true},
    [MW_VERDICT_OOM_KILLED] = {"oom-killed", 6},
    [MW_VERDICT_MEMORY_ERROR] = {"memory-error", 5},
    [MW_VERDICT_DEADLOCK] = {"deadlock", 4},
    [MW_VERDICT_LEAK] = {"leak", 3},
    [MW_VERDICT_GROWING] = {"growing", 2},
    [MW_VERDICT_UNKNOWN] = {"unknown", 1},
    [MW_VERDICT_CLEAN] = {"clean", 0},
    [MW_VERDICT_NO_DEADLOCK] = {"no-deadlock", 0},
};

static inline const char *mw_verdict_name(enum mw_verdict verdict)
{
    return mw_verdicts[verdict].name;
}

static inline bool mw_ran_out(enum mw_verdict verdict)
{
    return mw_verdicts[verdict].is_failure || verdict == MW_VERDICT_OOM_KILLED;
}

/* Whether it says more than that memory is fine or that nothing is known. */
static inline bool mw_is_notable(enum mw_verdict verdict)
{
    return verdict != MW_VERDICT_UNKNOWN && verdict != MW_VERDICT_CLEAN;
}
