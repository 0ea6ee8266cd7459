#include "probe/check/census.h"

#include <string.h>

#include "probe/blocks.h"
#include "probe/check/lookup.h"
#include "probe/memory.h"

enum { GUIDE_STEP = 64 };

static bool reserve(struct mw_spans *spans, size_t capacity)
{
    struct mw_span *items = mw_memory_take(capacity * sizeof *items);
    if (!items)
        return false;
    if (spans->count)
        memmove(items, spans->items, spans->count * sizeof *items);
    mw_memory_give_back(spans->items, spans->capacity * sizeof *items);
    spans->items = items;
    spans->capacity = capacity;
    return true;
}

bool mw_spans_add(struct mw_spans *spans, uintptr_t start, size_t size, uint32_t site)
{
    if (spans->count == spans->capacity && !reserve(spans, mw_max(spans->capacity * 2, 4096)))
        return false;
    spans->items[spans->count++] = (struct mw_span){start, size & (UINT64_MAX >> 8), .site = site};
    return true;
}

/* Shell's method: qsort would allocate. */
void mw_spans_order(struct mw_span *items, size_t count)
{
    for (size_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : (gap * 3 / 8) | 1;
        for (size_t i = gap; i < count; i++) {
            const struct mw_span moving = items[i];
            size_t at = i;
            for (; at >= gap && items[at - gap].start > moving.start; at -= gap)
                items[at] = items[at - gap];
            items[at] = moving;
        }
    }
}

/* The small blocks come a region at a time, so only short runs have to be sorted. */
struct gathering {
    struct mw_spans *blocks;
    size_t sorted;
    uintptr_t region;
    const struct mw_range *large;
    bool is_whole;
};

static void close_run(struct gathering *gathering, uintptr_t next_region)
{
    struct mw_spans *blocks = gathering->blocks;
    for (const struct mw_range *large; (large = gathering->large) && large->start < next_region;) {
        gathering->is_whole &=
            mw_spans_add(blocks, large->start, large->end - large->start, large->site);
        gathering->large = mw_lookup_large_above(large->end);
    }
    mw_spans_order(blocks->items + gathering->sorted, blocks->count - gathering->sorted);
    gathering->sorted = blocks->count;
    gathering->region = next_region;
}

static void gather(uintptr_t start, struct mw_block block, void *context)
{
    struct gathering *gathering = context;
    if (start - gathering->region >= MW_REGION_SIZE)
        close_run(gathering, start & -(uintptr_t)MW_REGION_SIZE);
    gathering->is_whole &= mw_spans_add(gathering->blocks, start, block.size, block.site);
}

bool mw_census_take(struct mw_census *ret)
{
    *ret = (struct mw_census){0};
    struct mw_spans *blocks = &ret->blocks;
    struct gathering gathering = {blocks, .large = mw_lookup_large_above(0), .is_whole = true};
    if (!reserve(blocks, mw_blocks_count_small() + 4096))
        return false;
    mw_blocks_visit_small(gather, &gathering);
    close_run(&gathering, UINTPTR_MAX);
    if (!gathering.is_whole || blocks->count >= UINT32_MAX ||
        !(ret->guides = mw_memory_take((blocks->count / GUIDE_STEP + 1) * sizeof *ret->guides)))
        return false;
    for (size_t at = 0; at < blocks->count; at += GUIDE_STEP)
        ret->guides[at / GUIDE_STEP] = blocks->items[at].start;
    if (blocks->count) {
        const struct mw_span *last = &blocks->items[blocks->count - 1];
        ret->lowest = blocks->items[0].start;
        ret->extent = last->start + last->size + 1 - ret->lowest;
    }
    return true;
}

struct mw_span *mw_census_below(const struct mw_census *census, uintptr_t address)
{
    const uintptr_t *guide = census->guides;
    for (size_t count = (census->blocks.count + GUIDE_STEP - 1) / GUIDE_STEP; count > 1;
         count -= count / 2)
        guide += guide[count / 2] <= address ? count / 2 : 0;
    const size_t first = (size_t)(guide - census->guides) * GUIDE_STEP;
    struct mw_span *block = &census->blocks.items[first];
    for (size_t count = mw_min(census->blocks.count - first, GUIDE_STEP); count > 1;
         count -= count / 2)
        block += block[count / 2].start <= address ? count / 2 : 0;
    return block;
}
