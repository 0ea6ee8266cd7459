/* From evidence to a diagnosis. */
#pragma once

#include "verdict/diagnosis.h"

/* The evidence must stay as it is until the deinit. `allocators` is as for mw_blame_init.
 * `outlines` has the judgements of the processes that are only outlines, and may be NULL. */
void mw_diagnosis_init(struct mw_diagnosis *diagnosis, const struct mw_evidence *evidence,
                       const char *const *allocators, const mw_judgements *outlines);
void mw_diagnosis_deinit(struct mw_diagnosis *diagnosis);

/* Declares one that is freed at the end of its scope, which must not be left before the init. */
#define mw_autodiagnosis __attribute__((cleanup(mw_diagnosis_deinit))) struct mw_diagnosis
