/* Puts the text of the user's own lines into the evidence, so that a recording shows them on any
 * machine. */
#pragma once

#include "evidence/stacks.h"

/* For the frames from `first` on. Relative paths start at `folder`. A file that has been changed
 * since `start_time`, in nanoseconds since 1970, is no longer what ran, and is left out. */
void mw_read_sources(struct mw_stacks *stacks, mw_frame_id first, const char *folder,
                     uint64_t start_time);
