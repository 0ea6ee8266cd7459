/* What is kept of each recording when a job has too many to hold whole. */
#pragma once

#include "model/evidence.h"

/* Adds the processes of `whole`, which has been diagnosed, to `job`. Each keeps its verdict and its
 * totals. Those that matter also keep their largest places, as sites of one frame. */
void mw_outline_add(struct mw_evidence *job, const struct mw_evidence *whole,
                    const char *const *allocators);
