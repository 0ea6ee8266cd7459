/* Puts the text of the user's own lines into the evidence, so that a recording shows them on any
 * machine. */
#pragma once

#include "model/stacks.h"

struct mw_source_place {
    const char *root;   /* goes before an absolute path */
    const char *folder; /* and before a relative one */
    uint64_t date;      /* in nanoseconds since 1970; a file that is newer is not what ran */
};

/* For the frames from `first` on. */
void mw_read_lines(struct mw_stacks *stacks, mw_frame_id first,
                   const struct mw_source_place *place);
