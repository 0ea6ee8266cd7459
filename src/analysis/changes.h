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

static inline int64_t mw_signed_change(uint64_t old, uint64_t new)
{
    return (int64_t)mw_min(new, INT64_MAX) - (int64_t)mw_min(old, INT64_MAX);
}
