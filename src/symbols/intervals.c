#include "symbols/intervals.h"

#include <assert.h>

static int by_rank(const void *a, const void *b)
{
    const struct mw_interval *one = a;
    const struct mw_interval *other = b;
    return mw_compare(one->rank, other->rank) ?: mw_compare(other->item, one->item);
}

/* A radix sort, since qsort is slow on the 100,000 symbols and more of a large framework. */
static void sort_by_start(mw_intervals *intervals)
{
    enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS };
    uint64_t varying = 0;
    mw_vec_each (interval, intervals)
        varying |= interval->start ^ intervals->items->start;
    mw_autofree struct mw_interval *spare = mw_zalloc(intervals->count, sizeof *spare);
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t offsets[DIGITS + 1] = {0};
        mw_vec_each (interval, intervals)
            offsets[(interval->start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            offsets[digit] += offsets[digit - 1];
        mw_vec_each (interval, intervals)
            spare[offsets[(interval->start >> shift) % DIGITS]++] = *interval;
        struct mw_interval *const sorted = spare;
        spare = intervals->items;
        intervals->items = sorted;
        intervals->capacity = intervals->count;
    }
}

void mw_intervals_sort(mw_intervals *intervals)
{
    sort_by_start(intervals);
    for (size_t first = 0, end = 0; first < intervals->count; first = end) {
        while (end < intervals->count &&
               intervals->items[end].start == intervals->items[first].start)
            end++;
        if (end - first > 1)
            qsort(intervals->items + first, end - first, sizeof *intervals->items, by_rank);
    }
    uint64_t reach = 0;
    mw_vec_each (interval, intervals)
        interval->reach = reach = mw_max(reach, interval->end);
}

const struct mw_interval *mw_intervals_find(const mw_intervals *intervals, uint64_t address)
{
    assert(!intervals->count || mw_vec_last(intervals)->reach >= mw_vec_last(intervals)->end);
    size_t low = 0;
    for (size_t high = intervals->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (intervals->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- && intervals->items[low].reach > address)
        if (intervals->items[low].end > address)
            return &intervals->items[low];
    return NULL;
}
