/* The members of a job: its ranks, or else the recordings that were given together. */
#pragma once

#include "analysis/selection.h"

struct mw_member {
    const struct mw_process *process; /* its largest, so not a launcher */
    mw_process_list all;              /* in the order in which they started */
};

typedef MW_VEC(struct mw_member) mw_members;

/* In order of rank. Empty unless there are several.  */
mw_members mw_members_find(const struct mw_evidence *evidence);
void mw_members_deinit(mw_members *members);

/* Its largest of that name, whatever the number of the device. NULL if it has none. */
const struct mw_domain *mw_domain_like(const struct mw_process *process, const char *name);

struct mw_contrast {
    const struct mw_process *odd; /* NULL if none stands out */
    const struct mw_process *typical;
    const char *domain;
};

/* The member whose peak lies furthest above the median, in the domain where that matters most. If
 * `wanted` is not NULL, only that one is considered. */
struct mw_contrast mw_members_contrast(const mw_members *members, const struct mw_process *wanted);
