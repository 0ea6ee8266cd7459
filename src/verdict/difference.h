/* What has grown from one run to another? */
#pragma once

#include "analysis/difference.h"
#include "verdict/diagnosis.h"

/* Replaces the verdict and the findings with those of the difference, which has been compared.
 * `gravest` has the process whose verdict stands for each side. */
void mw_judge_difference(struct mw_diagnosis *diagnosis, const struct mw_difference *difference,
                         const struct mw_process *const gravest[MW_SIDE_COUNT]);
