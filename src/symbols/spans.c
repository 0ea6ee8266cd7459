#include "symbols/spans.h"

static int by_rank(const void *a, const void *b)
{
    const struct mw_span *one = a;
    const struct mw_span *other = b;
    return mw_compare(one->rank, other->rank) ?: mw_compare(other->item, one->item);
}

/* By radix, since a framework has symbols by the hundred thousand. */
static void sort_by_start(mw_spans *spans)
{
    enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS };
    uint64_t varying = 0;
    mw_vec_each (span, spans)
        varying |= span->start ^ spans->items->start;
    mw_autofree struct mw_span *spare = mw_zalloc(spans->count, sizeof *spare);
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        size_t places[DIGITS + 1] = {0};
        mw_vec_each (span, spans)
            places[(span->start >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        mw_vec_each (span, spans)
            spare[places[(span->start >> shift) % DIGITS]++] = *span;
        struct mw_span *const sorted = spare;
        spare = spans->items;
        spans->items = sorted;
        spans->capacity = spans->count;
    }
}

void mw_spans_sort(mw_spans *spans)
{
    sort_by_start(spans);
    for (size_t first = 0, end = 0; first < spans->count; first = end) {
        while (end < spans->count && spans->items[end].start == spans->items[first].start)
            end++;
        if (end - first > 1)
            qsort(spans->items + first, end - first, sizeof *spans->items, by_rank);
    }
    uint64_t reach = 0;
    mw_vec_each (span, spans)
        span->reach = reach = mw_max(reach, span->end);
}

const struct mw_span *mw_spans_find(const mw_spans *spans, uint64_t address)
{
    size_t low = 0;
    for (size_t high = spans->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- && spans->items[low].reach > address)
        if (spans->items[low].end > address)
            return &spans->items[low];
    return NULL;
}
