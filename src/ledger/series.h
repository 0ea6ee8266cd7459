/* A timeline in fixed space. Time is cut into buckets of 2^shift nanoseconds, and a bucket in which
 * something happened has one tick. When the ticks run out, the buckets double, and of two ticks in
 * one bucket the higher stays, so no spike is lost. A kill during that merge leaves some ticks out
 * of order; each carries its own time, so a reader can skip them. */
#pragma once

#include "base/compiler.h"

enum { MW_SERIES_TICKS = 256, MW_TICK_SITES = 6 };

struct mw_ledger_tick {
    uint64_t time;                 /* of the highest value in the bucket */
    uint64_t bytes;                /* that value */
    uint64_t last_bytes;           /* the value that the bucket ended with */
    uint32_t sites[MW_TICK_SITES]; /* the largest at `time` */
    uint64_t site_bytes[MW_TICK_SITES];
};

struct mw_series {
    uint32_t count;
    uint32_t shift;
    struct mw_ledger_tick ticks[MW_SERIES_TICKS];
};

/* Times must not decrease. Returns the tick if `bytes` is the highest value of its bucket, for
 * the caller to fill in the sites, and NULL otherwise. */
struct mw_ledger_tick *mw_series_add(struct mw_series *series, uint64_t time, uint64_t bytes);
