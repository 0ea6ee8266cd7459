/* What the questions share. Each is asked of one process, in order of importance. */
#pragma once

#include "verdict/diagnose.h"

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

/* The same, and then ", called from" the next frame out, if that is the user's own too. */
const char *mw_describe_place(struct mw_diagnosis *diagnosis, const struct mw_place *place);

/* Adds `lead` and the place that freed most of what lies idle, if that is known. */
void mw_add_freer(struct mw_diagnosis *diagnosis, struct mw_buffer *out,
                  const struct mw_contents *contents, const char *lead);

/* "240.00 MiB (251,658,240 bytes) in 60 blocks of 4.00 MiB" */
void mw_add_holding(struct mw_buffer *out, const struct mw_place *place);

/* A finding for each of the largest places. `when` is such as "at the end". */
void mw_tell_holders(struct mw_diagnosis *diagnosis, const mw_places *places, uint64_t whole,
                     const char *when);

void mw_tell_contents(struct mw_diagnosis *diagnosis, const struct mw_failure *failure);

/* Sets every thread's wait, holder and role, and finds the cycles. */
void mw_link_threads(const struct mw_diagnosis *diagnosis);
const struct mw_thread *mw_main_thread(const struct mw_process *process);

#define MW_CURE_FOR_FORK                                                                           \
    "fork before starting threads, exec soon after (multiprocessing's spawn method), or reset "    \
    "the lock with pthread_atfork."

/* For threads without a cycle. Returns advice on how to settle what is left open, or NULL. */
const char *mw_ask_stall(struct mw_diagnosis *diagnosis);

void mw_ask_failure(struct mw_diagnosis *diagnosis);
void mw_ask_kill(struct mw_diagnosis *diagnosis);
void mw_ask_check(struct mw_diagnosis *diagnosis);
void mw_ask_deadlock(struct mw_diagnosis *diagnosis);
void mw_ask_shape(struct mw_diagnosis *diagnosis);
void mw_ask_pools(struct mw_diagnosis *diagnosis);
void mw_ask_resident(struct mw_diagnosis *diagnosis);
void mw_ask_peers(struct mw_diagnosis *diagnosis);
void mw_ask_job(struct mw_diagnosis *diagnosis);
void mw_ask_peak(struct mw_diagnosis *diagnosis);
