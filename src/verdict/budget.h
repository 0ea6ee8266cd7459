/* Does any process exceed a --peak-budget? */
#pragma once

#include "verdict/diagnosis.h"

#define MW_RESIDENT "resident"

struct mw_budget {
    const char *domain; /* a pattern, MW_RESIDENT, or NULL for each but the reservations */
    uint64_t bytes;
};

/* Whether the process has any memory of that kind. */
bool mw_budget_applies(const struct mw_budget *budget, const struct mw_process *process);

/* Returns whether all keep to it. If not, the first finding says so. */
bool mw_judge_budget(struct mw_diagnosis *diagnosis, const struct mw_budget *budget,
                     const mw_process_list *processes);
