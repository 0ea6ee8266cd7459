/* From evidence to a verdict and findings. Each question has a file of its own. */
#pragma once

#include "evidence/blame.h"
#include "evidence/evidence.h"

/* `allocators` is as for mw_blame_init. */
void mw_diagnose(struct mw_evidence *evidence, const char *const *allocators);
