#include "ledger/series.h"

static uint64_t bucket_of(const struct mw_series *series, uint64_t time)
{
    return time >> series->shift;
}

static void double_buckets(struct mw_series *series)
{
    series->shift++;
    struct mw_ledger_tick *kept = series->ticks;
    for (uint32_t i = 1; i < series->count; i++) {
        const struct mw_ledger_tick *tick = &series->ticks[i];
        if (bucket_of(series, tick->time) != bucket_of(series, kept->time))
            *++kept = *tick;
        else if (tick->bytes > kept->bytes)
            *kept = *tick;
        else
            kept->last_bytes = tick->last_bytes;
    }
    mw_publish(series->count, (uint32_t)(kept - series->ticks) + 1);
}

struct mw_ledger_tick *mw_series_add(struct mw_series *series, uint64_t time, uint64_t bytes)
{
    while (series->count == MW_SERIES_TICKS)
        double_buckets(series);

    const struct mw_ledger_tick fresh = {.time = time, .bytes = bytes, .last_bytes = bytes};
    struct mw_ledger_tick *tick = &series->ticks[series->count];
    if (series->count == 0 || bucket_of(series, tick[-1].time) != bucket_of(series, time)) {
        *tick = fresh;
        /* Publishes the tick to a live reader. */
        mw_publish(series->count, series->count + 1);
        return tick;
    }
    tick--;
    tick->last_bytes = bytes;
    if (bytes <= tick->bytes)
        return NULL;
    *tick = fresh;
    return tick;
}
