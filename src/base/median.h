#pragma once

#include <stdlib.h>

#include "base/compiler.h"

static inline int mw_ascending(const void *a, const void *b)
{
    return mw_compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Sorts the values, of which there must be some. */
static inline uint64_t mw_median(uint64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, mw_ascending);
    return values[count / 2];
}
