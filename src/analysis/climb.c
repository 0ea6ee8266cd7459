#include "analysis/climb.h"

#include "base/median.h"

struct gain {
    size_t generation;
    uint64_t work;
    uint64_t bytes;
    uint64_t level; /* after it */
};

typedef MW_VEC(struct gain) gains;

static gains gains_of(const struct mw_generation *generations, size_t count)
{
    gains list = {0};
    for (size_t at = 0; at < count; at++) {
        /* A floor undoes the earlier gains above it, in part or whole. */
        const uint64_t floor = generations[at].floor;
        while (list.count && mw_vec_last(&list)->level - mw_vec_last(&list)->bytes >= floor)
            list.count--;
        struct gain *last = list.count ? mw_vec_last(&list) : &(struct gain){0};
        if (floor > last->level)
            mw_vec_push(&list, {at, generations[at].work, floor - last->level, floor});
        else
            last->bytes -= last->level - floor, last->level = floor;
    }
    return list;
}

/* What is loaded at once at the start is no part of a climb that follows it. */
static const struct gain *first_ordinary(const gains *list)
{
    mw_autofree uint64_t *sizes = mw_zalloc(list->count, sizeof *sizes);
    mw_vec_each (gain, list)
        sizes[gain - list->items] = gain->bytes;
    const uint64_t usual = mw_median(sizes, list->count);
    const struct gain *first = list->items;
    while (first->bytes / 8 > usual)
        first++;
    return first;
}

/* How much the floors rose in the last `share` of a series, in which generation `at` is
 * `lengths[at]` long. */
static double late_rise(const struct mw_generation *generations, const uint64_t *lengths,
                        size_t count, double share)
{
    double left = 0;
    for (size_t at = 1; at < count; at++)
        left += share * (double)lengths[at];
    double rise = 0;
    for (size_t at = count - 1; at && left > 0; at--) {
        rise += ((double)generations[at].floor - (double)generations[at - 1].floor) *
                mw_min(left / (double)lengths[at], 1);
        left -= (double)lengths[at];
    }
    return rise;
}

/* A cache that has filled gains little at the end. A leak may have a slow last quarter by chance,
 * but then its second half still has its share. */
static bool keeps_pace_over(const struct mw_generation *generations, const uint64_t *lengths,
                            size_t count)
{
    const double whole = late_rise(generations, lengths, count, 1);
    return late_rise(generations, lengths, count, 1.0 / 4) >= whole / 10 ||
           late_rise(generations, lengths, count, 1.0 / 2) >= whole * 2 / 5;
}

/* Falls in the first eighth are taken for start-up. */
static uint64_t deepest_fall(const struct mw_generation *generations, size_t count)
{
    uint64_t highest = 0;
    uint64_t fall = 0;
    for (size_t at = count / 8; at < count; at++) {
        highest = mw_max(highest, generations[at].floor);
        fall = mw_max(fall, highest - generations[at].floor);
    }
    return fall;
}

/* A cache that evicts slows down by its own calls. One that allocates only on a miss slows down by
 * the process's work. There the longest generation is cut short, so that a single burst of other
 * work does not pass for a slowing. */
static bool keeps_pace(const struct mw_generation *generations, size_t count, uint64_t fall)
{
    mw_autofree uint64_t *calls = mw_zalloc(count, sizeof *calls);
    mw_autofree uint64_t *work = mw_zalloc(count, sizeof *work);
    for (size_t at = 1; at < count; at++) {
        calls[at] = mw_max(generations[at].calls - generations[at - 1].calls, 1);
        work[at] = mw_max(generations[at].work - generations[at - 1].work, 1);
    }
    uint64_t *longest = work;
    uint64_t second = 1;
    for (uint64_t *length = work + 1; length < work + count; length++) {
        second = mw_max(second, mw_min(*length, *longest));
        longest = *length > *longest ? length : longest;
    }
    *longest = mw_min(*longest, 2 * second);
    /* The last of several batches also climbs, and so does a full cache by chance, but no further
     * than they have fallen before. */
    return late_rise(generations, calls, count, 1.0 / 2) > (double)fall &&
           keeps_pace_over(generations, calls, count) && keeps_pace_over(generations, work, count);
}

bool mw_find_climb(const struct mw_generation *generations, size_t count, uint64_t noise,
                   struct mw_climb *ret)
{
    mw_autovec gains list = gains_of(generations, count);
    if (list.count < MW_LEAST_GAINS)
        return false;
    const struct gain *first = first_ordinary(&list);
    const struct gain *last = mw_vec_last(&list);
    if (last - first < MW_LEAST_GAINS - 1 ||
        !keeps_pace(generations + first->generation, count - first->generation,
                    mw_max(noise, deepest_fall(generations, count))))
        return false;

    *ret = (struct mw_climb){first->generation, last->generation, first->level - first->bytes,
                             last->level, first->bytes};
    for (const struct gain *gain = first + 1; gain <= last; gain++) {
        ret->largest_gain = mw_max(ret->largest_gain, gain->bytes);
        if (gain - first > (last - first) / 2)
            ret->late_interval = mw_max(ret->late_interval, gain->work - gain[-1].work);
    }
    return true;
}

bool mw_find_late_climb(const struct mw_generation *generations, size_t count, uint64_t least_bytes,
                        struct mw_climb *ret)
{
    enum { LEAST_LEVEL_GENERATIONS = 12, TIMES_THE_RANGE = 8 };
    for (size_t gain_count = MW_LEAST_GAINS - 1; gain_count; gain_count--) {
        if (count < LEAST_LEVEL_GENERATIONS + gain_count)
            continue;
        const size_t first = count - gain_count;
        uint64_t lowest = UINT64_MAX;
        uint64_t highest = 0;
        for (size_t at = count / 8; at < first; at++) {
            lowest = mw_min(lowest, generations[at].floor);
            highest = mw_max(highest, generations[at].floor);
        }
        bool rises = generations[first].floor > highest;
        for (size_t at = first + 1; at < count; at++)
            rises &= generations[at].floor > generations[at - 1].floor;
        const uint64_t rise = generations[count - 1].floor - highest;
        if (rises && rise >= least_bytes && rise / TIMES_THE_RANGE >= highest - lowest) {
            *ret = (struct mw_climb){first,
                                     count - 1,
                                     generations[first - 1].floor,
                                     generations[count - 1].floor,
                                     rise,
                                     generations[count - 1].work - generations[count - 2].work};
            return true;
        }
    }
    return false;
}
