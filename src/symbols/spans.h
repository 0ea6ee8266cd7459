/* Address ranges, sorted once and then searched. elfutils goes through symbols and debug
 * information from the start for every address; these indexes are what make symbols quick. */
#pragma once

#include "base/alloc.h"

struct mw_span {
    uint64_t start;
    uint64_t end;
    uint64_t reach; /* the highest end up to here */
    uint32_t rank;  /* among spans with one start, the highest wins */
    uint32_t item;  /* the caller's */
};

typedef MW_VEC(struct mw_span) mw_spans;

void mw_spans_sort(mw_spans *spans);

/* The span around `address` that starts last, or NULL. */
const struct mw_span *mw_spans_find(const mw_spans *spans, uint64_t address);
