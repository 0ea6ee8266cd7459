/* Address intervals, sorted once and then binary-searched. elfutils alone would search the symbols
 * and the debug information from the start for every address. */
#pragma once

#include "base/alloc.h"

struct mw_interval {
    uint64_t start;
    uint64_t end;
    uint64_t reach; /* the highest `end` of this and all earlier intervals; set by the sort */
    uint32_t rank;  /* among intervals with one start, the highest wins */
    uint32_t item;  /* the caller's index for it */
};

typedef MW_VEC(struct mw_interval) mw_intervals;

void mw_intervals_sort(mw_intervals *intervals);

/* Of the intervals that contain `address`, the one that starts last, or NULL. Sort first. */
const struct mw_interval *mw_intervals_find(const mw_intervals *intervals, uint64_t address);
