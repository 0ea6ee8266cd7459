/* From evidence to a verdict and findings. Each question has a file of its own. */
#pragma once

#include "analysis/blame.h"
#include "analysis/changes.h"

/* `allocators` is as for mw_blame_init. */
void mw_diagnose(struct mw_evidence *evidence, const char *const *allocators);

/* The diagnosed process with the gravest verdict: `usual`, unless another's is graver. */
const struct mw_process *mw_gravest(const struct mw_evidence *evidence,
                                    const struct mw_process *usual);

/* Replaces the evidence's diagnosis with one of the difference, whose comparisons it fills in. */
void mw_diagnose_difference(struct mw_evidence *evidence, const char *const *allocators,
                            struct mw_difference *difference);

#define MW_RESIDENT "resident"

struct mw_budget {
    const char *domain; /* a pattern, MW_RESIDENT, or NULL for each but the reservations */
    uint64_t bytes;
};

/* Whether the process has any memory of that kind. */
bool mw_budget_applies(const struct mw_budget *budget, const struct mw_process *process);

/* Returns whether all keep to it. If not, the first finding says so. */
bool mw_judge_budget(struct mw_evidence *evidence, const struct mw_budget *budget,
                     const mw_process_list *processes);
