/* Places, and what they hold, in words. */
#pragma once

#include "verdict/diagnosis.h"

/* "name (file:line)" */
const char *mw_describe_frame(struct mw_diagnosis *diagnosis, mw_frame_id frame);

/* The same, and then ", called from" the next frame out, if that is the user's own too. */
const char *mw_describe_place(struct mw_diagnosis *diagnosis, const struct mw_place *place);

/* Adds `lead` and the place that freed most of what lies idle, if that is known. */
void mw_add_freer(struct mw_diagnosis *diagnosis, struct mw_buffer *out,
                  const struct mw_contents *contents, const char *lead);

/* "step (job.py:4) has gathered 240.00 MiB (251,658,240 bytes) in 60 blocks of 4.00 MiB" */
void mw_add_gathered(struct mw_diagnosis *diagnosis, struct mw_buffer *out,
                     const struct mw_place *place);

/* A finding for each of the largest places. `when` is such as "at the end". */
void mw_tell_largest(struct mw_diagnosis *diagnosis, const mw_places *places, uint64_t whole,
                     const char *when);
