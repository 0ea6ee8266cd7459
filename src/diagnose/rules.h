/* What the questions share. Each is asked of one process, in order of importance. */
#pragma once

#include "base/buffer.h"
#include "diagnose/diagnose.h"

struct mw_diagnosis {
    struct mw_evidence *evidence;
    struct mw_blame blame;
    struct mw_process *process;
};

/* `advice` may be NULL. It follows "Next: ", so it starts in lower case. */
void mw_add_finding(struct mw_diagnosis *diagnosis, const char *kind, const char *advice,
                    const char *format, ...) MW_PRINTF(4, 5);

/* Gives the process its verdict and headline, unless it has a graver one. */
void mw_conclude(struct mw_diagnosis *diagnosis, enum mw_verdict verdict, const char *format, ...)
    MW_PRINTF(3, 4);

/* "name (file:line)", interned. */
const char *mw_describe_frame(struct mw_diagnosis *diagnosis, mw_frame_id frame);

void mw_ask_oom(struct mw_diagnosis *diagnosis);
void mw_ask_kill(struct mw_diagnosis *diagnosis);
void mw_ask_check(struct mw_diagnosis *diagnosis);
void mw_ask_deadlock(struct mw_diagnosis *diagnosis);
void mw_ask_shape(struct mw_diagnosis *diagnosis);
void mw_ask_failed_calls(struct mw_diagnosis *diagnosis);
void mw_ask_peak(struct mw_diagnosis *diagnosis);
