/* Single facts in words, for the rules and the reports alike. */
#pragma once

#include "analysis/culprits.h"
#include "model/evidence.h"

/* "exited with status 1", "was killed by SIGKILL" */
void mw_add_ending(struct mw_buffer *out, const struct mw_process *process);

/* "1.25 s", or "608.8 billion instructions". */
struct mw_number mw_clock_number(enum mw_clock clock, uint64_t time);
#define mw_clock_time(clock, time) (mw_clock_number(clock, time).text)

/* "rank 3", or a recording's name. */
void mw_add_member_name(struct mw_buffer *out, const struct mw_process *process);

/* "main (a.c:3)", "libz.so.1, called from main (a.c:3)" or "libcuda". */
void mw_add_culprit(struct mw_buffer *out, const struct mw_blame *blame,
                    const struct mw_culprit *culprit);

/* "A second free". The caller frees it. */
char *mw_misuse_message(const struct mw_stacks *stacks, const struct mw_misuse *misuse);

/* "Address 0x10 is not mapped", or NULL. The caller frees it. */
char *mw_misuse_detail(const struct mw_misuse *misuse);
