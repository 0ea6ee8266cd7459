/* Completes the evidence with what follows from its raw facts: the figures of each failure, which
 * processes the kernel killed, and which of a log's events matter most. The source's evidence stays
 * as it is, so a recording keeps the facts and gains from better rules. */
#pragma once

#include "model/evidence.h"

/* The result borrows most of its parts from `facts`, which must outlive it. */
const struct mw_evidence *mw_inference_create(const struct mw_evidence *facts);
void mw_inference_destroy(const struct mw_evidence *inferred);
