#include "symbols/spans.h"

static int by_start(const void *a, const void *b)
{
    const struct mw_span *one = a;
    const struct mw_span *other = b;
    return mw_compare(one->start, other->start)
               ?: mw_compare(one->rank, other->rank) ?: mw_compare(other->item, one->item);
}

void mw_spans_sort(mw_spans *spans)
{
    mw_vec_sort(spans, by_start);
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
