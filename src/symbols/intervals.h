/* Address ranges, sorted once and then searched. elfutils goes through symbols and debug
 * information from the start for every address; these indexes are what make symbols quick. */
#pragma once

#include "base/alloc.h"

struct mw_interval {
    uint64_t start;
    uint64_t end;
    uint64_t reach; /* the highest end up to here */
    uint32_t rank;  /* among intervals with one start, the highest wins */
    uint32_t item;  /* the caller's */
};

typedef MW_VEC(struct mw_interval) mw_intervals;

void mw_intervals_sort(mw_intervals *intervals);

/* The interval around `address` that starts last, or NULL. */
const struct mw_interval *mw_intervals_find(const mw_intervals *intervals, uint64_t address);
