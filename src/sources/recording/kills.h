/* What the sampler has seen of one process image, as evidence. */
#pragma once

#include "model/evidence.h"
#include "sources/recording/resident.h"

/* The kill that may have ended it, or NULL. With `may_look_now` the counter is read again if the
 * sampler did not live to see the end. */
struct mw_kill *mw_watched_kill(struct mw_stacks *stacks, const struct mw_resident_file *file,
                                bool may_look_now);

/* Of several that ended while the kernel was killing, it has killed only the large. */
void mw_keep_likely_kills(struct mw_process *processes, size_t count);
