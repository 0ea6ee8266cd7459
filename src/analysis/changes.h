/* How one domain differs from another: in a later build, or in another rank.
 *
 * Addresses and line numbers do not survive a rebuild. So places are matched by their function's
 * name, and by the text of their line where both sides have that line. */
#pragma once

#include "analysis/totals.h"

enum mw_side { MW_OLD, MW_NEW, MW_SIDE_COUNT };

struct mw_change {
    struct mw_usage usage[MW_SIDE_COUNT];
    mw_frame_id frame; /* the place of `stack` */
    mw_stack stack;    /* the one that changed most, from the side that has more */
    int64_t growth;    /* of bytes, at the moment that was asked for */
};

typedef MW_VEC(struct mw_change) mw_changes;

/* Those whose bytes differ, from the most grown to the most shrunk. Either domain may be NULL. */
mw_changes mw_changes_find(const struct mw_blame *blame, const struct mw_domain *old,
                           const struct mw_domain *new, enum mw_moment moment);

static inline int64_t mw_growth(uint64_t old, uint64_t new)
{
    return (int64_t)mw_min(new, INT64_MAX) - (int64_t)mw_min(old, INT64_MAX);
}

struct mw_comparison {
    const char *name;
    const struct mw_domain *domains[MW_SIDE_COUNT]; /* one may be NULL */
    uint64_t bytes[MW_SIDE_COUNT];
    int64_t weight; /* how much the growth matters; 0 within the tolerance */
    mw_changes changes;
};

/* Two processes, side by side. */
struct mw_difference {
    const struct mw_process *processes[MW_SIDE_COUNT];
    const struct mw_process *gravest[MW_SIDE_COUNT]; /* of all in each recording */
    const char *domain;                              /* NULL for all */
    enum mw_moment moment;
    double tolerance; /* in percent */

    /* The diagnosis, the most important first. */
    MW_VEC(struct mw_comparison) comparisons;
    bool has_grown;
};

void mw_difference_deinit(struct mw_difference *difference);
