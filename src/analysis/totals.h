/* A domain's usage summed by place, including places with no bytes at the peak or at the end. */
#pragma once

#include "analysis/places.h"

struct mw_total {
    mw_frame_id frame; /* as in struct mw_place */
    struct mw_usage usage;
    const struct mw_site *largest; /* by peak bytes, then bytes at the end, then calls */
};

typedef MW_VEC(struct mw_total) mw_totals;

/* The `most` largest by each of peak, end and calls, in order of their bytes at the peak. */
mw_totals mw_totals_find(const struct mw_blame *blame, const struct mw_domain *domain, size_t most);

/* Same as mw_place_of(...).frame, but faster. */
mw_frame_id mw_place_frame(const struct mw_blame *blame, const struct mw_domain *domain,
                           mw_stack stack);

/* Keeps the `most` largest of `count` items by each measure, or all for 0, in order of their bytes
 * at the peak. Each item has a struct mw_usage at `offset`. Returns how many are left. */
size_t mw_keep_largest(void *items, size_t count, size_t size, size_t offset, size_t most);

/* A domain with a site for each leak whose bit is set in `kinds`. The caller frees `sites`. */
struct mw_domain mw_domain_of_leaks(const struct mw_check *check, unsigned kinds);
