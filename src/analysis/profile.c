#include "analysis/profile.h"

#include "base/median.h"

/* The run is cut into slices of equal time, so that dense ticks weigh no more than sparse ones. */
enum { SLICES = 240, WINDOWS = 8, LEAST_TICKS = 3, LEAST_STEPS = 7 };

struct slices {
    uint64_t start;
    uint64_t span;
    uint64_t high[SLICES];
    uint64_t low[SLICES];
    size_t count; /* without the teardown at the end */
};

static uint64_t time_of(const struct slices *slices, size_t slice)
{
    return slices->start + (uint64_t)((double)slices->span * (double)slice / SLICES);
}

/* A level that lasts only a moment, such as the dip inside realloc, is no floor. */
static bool is_passing(const mw_timeline *ticks, const struct mw_tick *tick,
                       const struct slices *slices)
{
    return tick != mw_vec_last(ticks) && tick[1].time - tick->time < slices->span / SLICES / 4;
}

static void cut(const mw_timeline *ticks, struct slices *slices)
{
    const struct mw_tick *next = ticks->items;
    uint64_t level = 0;
    for (size_t at = 0; at < SLICES; at++) {
        slices->high[at] = level;
        slices->low[at] = at && next > ticks->items && is_passing(ticks, next - 1, slices)
                              ? mw_max(level, slices->low[at - 1])
                              : level;
        for (; next <= mw_vec_last(ticks) &&
               (at == SLICES - 1 || next->time < time_of(slices, at + 1));
             next++) {
            level = next->last_bytes;
            slices->high[at] = mw_max(slices->high[at], next->bytes);
            if (!is_passing(ticks, next, slices))
                slices->low[at] = mw_min(slices->low[at], level);
        }
    }
    /* Freeing everything at exit is no part of the shape. */
    size_t top = SLICES - 1;
    for (size_t at = top; at >= SLICES * 7 / 8; at--)
        if (slices->high[at] > slices->high[top] + slices->high[top] / 50)
            top = at;
    slices->count = slices->low[SLICES - 1] < slices->high[top] / 2 ? top : SLICES - 1;
}

static uint64_t median_of(const struct slices *slices)
{
    uint64_t values[SLICES];
    for (size_t at = 0; at < SLICES; at++)
        values[at] = slices->low[at];
    return mw_median(values, SLICES);
}

/* The floor of each window but the first, which is start-up. Work that comes and goes does not
 * raise a floor, and a cache that has filled stops raising it. */
static bool find_growth(const struct slices *slices, uint64_t peak, struct mw_profile *ret)
{
    uint64_t floors[WINDOWS];
    for (size_t window = 0; window < WINDOWS; window++) {
        floors[window] = UINT64_MAX;
        for (size_t at = slices->count * window / WINDOWS;
             at < slices->count * (window + 1) / WINDOWS; at++)
            floors[window] = mw_min(floors[window], slices->low[at]);
    }
    const uint64_t first = floors[WINDOWS / 2 - 1];
    const uint64_t last = floors[WINDOWS - 1];
    if (last <= first || last - first < peak / 20)
        return false;
    const uint64_t least_step = (last - first) / (WINDOWS / 2) / 4;
    size_t window = WINDOWS - 1;
    while (window > 1 && floors[window] >= floors[window - 1] + least_step)
        window--;
    size_t steps = 0;
    for (size_t at = slices->count * window / WINDOWS + 1; at < slices->count; at++)
        steps += slices->low[at] > slices->low[at - 1];
    /* A curve that flattens out is filling up, and one that has begun to fall was no leak. */
    const uint64_t late_rise = last - floors[WINDOWS - 3];
    if (window >= WINDOWS / 2 || steps < LEAST_STEPS ||
        late_rise * (WINDOWS - 1 - window) < last - floors[window] ||
        slices->high[slices->count] < last)
        return false;
    *ret = (struct mw_profile){MW_GROWTH, floors[window],
                               time_of(slices, slices->count * window / WINDOWS),
                               time_of(slices, slices->count * (WINDOWS - 1) / WINDOWS), last};
    return true;
}

static bool find_spike(const struct slices *slices, uint64_t peak, struct mw_profile *ret)
{
    const uint64_t baseline = median_of(slices);
    const uint64_t foot = baseline + (peak - mw_min(baseline, peak)) / 4;
    const uint64_t half = baseline + (peak - mw_min(baseline, peak)) / 2;
    size_t spikes = 0;
    size_t raised = 0;
    size_t top = 0;
    for (size_t at = 0; at < SLICES; at++) {
        raised += slices->low[at] > foot;
        spikes += slices->high[at] > half && (!at || slices->high[at - 1] <= foot);
        top = slices->high[at] > slices->high[top] ? at : top;
    }
    if (peak < baseline + baseline / 2 || raised > SLICES / 4)
        return false;
    size_t first = top;
    size_t last = top;
    while (first && slices->low[first] > foot)
        first--;
    while (last < SLICES - 1 && slices->low[last + 1] > foot)
        last++;
    *ret = (struct mw_profile){MW_SPIKE,
                               baseline,
                               time_of(slices, first),
                               time_of(slices, last + 1),
                               .given_back = last < SLICES - 1,
                               .spikes = spikes};
    return true;
}

static void find_plateau(const struct slices *slices, uint64_t peak, struct mw_profile *ret)
{
    const uint64_t level = peak - peak / 7;
    size_t first = 0;
    while (first < slices->count && slices->high[first] < level)
        first++;
    size_t below = 0;
    for (size_t at = first; at < slices->count; at++)
        below += slices->low[at] < level - level / 10;
    if (first > slices->count / 2 || below > (slices->count - first) / 5)
        return;
    *ret = (struct mw_profile){MW_PLATEAU, median_of(slices), time_of(slices, first),
                               time_of(slices, slices->count)};
}

struct mw_profile mw_profile_of(const mw_timeline *ticks, uint64_t start_time, uint64_t end_time)
{
    struct mw_profile profile = {0};
    uint64_t peak = 0;
    mw_vec_each (tick, ticks)
        peak = mw_max(peak, tick->bytes);
    if (ticks->count < LEAST_TICKS || end_time <= start_time || !peak)
        return profile;
    struct slices slices = {start_time, end_time - start_time};
    cut(ticks, &slices);
    if (!find_growth(&slices, peak, &profile) &&

        !find_spike(&slices, peak, &profile))
        find_plateau(&slices, peak, &profile);
    profile.median = median_of(&slices);
    return profile;
}
