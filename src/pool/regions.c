/* Takes memory from the backend and gives it back.
 *
 * If the backend allows it, the pool reserves one large region, "the range", and maps parts of it
 * as needed, so that any neighbouring holes can merge. Otherwise, and for a request that the range
 * cannot hold, it acquires a separate region. */
#include <memwhy/annotate.h>

#include "pool/internal.h"

enum { LEAST_STEP = 2 << 20, HELD_PER_STEP = 8 };

static size_t room_left(const struct memwhy_pool *pool)
{
    return (pool->options.limit ?: SIZE_MAX) - pool->held_bytes;
}

static void gain(struct memwhy_pool *pool, struct mw_block *block)
{
    assert(block->size <= room_left(pool));
    pool->held_bytes += block->size;
    pool->peak_held_bytes = mw_max(pool->peak_held_bytes, pool->held_bytes);
    mw_heap_release(&pool->heap, block, &pool->heap.common);
}

static struct mw_region *create_region(void)
{
    struct mw_owned *owned = NULL;
    struct mw_region *region = mw_owned_add(&owned, sizeof *region);
    if (region)
        region->owned = owned;
    return region;
}

/* Adds the region to the pool as a single block, and returns that block. */
static struct mw_block *add_region(struct memwhy_pool *pool, struct mw_region *region, void *start,
                                   size_t size)
{
    struct mw_block *block = mw_heap_new_record(&pool->heap);
    region->edge = (struct mw_block){.below = block, .above = block, .state = MW_BLOCK_EDGE};
    region->start = (uintptr_t)start;
    region->size = size;
    region->next = pool->regions;
    pool->regions = region;
    mw_poke(block->start, region->start);
    block->size = size;
    block->below = block->above = &region->edge;
    return block;
}

static void unlist_absent(struct mw_block *block)
{
    *block->back = block->next;
    if (block->next)
        block->next->back = block->back;
}

static void make_absent(struct memwhy_pool *pool, struct mw_block *block)
{
    if (mw_peek(block->above->state) == MW_BLOCK_ABSENT) {
        unlist_absent(block->above);
        mw_heap_join(&pool->heap, block);
    }
    if (mw_peek(block->below->state) == MW_BLOCK_ABSENT) {
        mw_heap_join(&pool->heap, block->below);
        return;
    }
    mw_poke(block->state, MW_BLOCK_ABSENT);
    block->next = pool->absent;
    block->back = &pool->absent;
    if (block->next)
        block->next->back = &block->next;
    pool->absent = block;
}

void mw_regions_init(struct memwhy_pool *pool)
{
    const struct memwhy_pool_backend *backend = &pool->backend;
    if (!backend->reserve)
        return;
    size_t size = mw_min(room_left(pool), backend->address_space);
    /* A granule is the backend's unit of mapping. Only the host's can map a partial one. */
    if (pool->options.backend || pool->options.memory != MEMWHY_POOL_HOST)
        size &= -backend->granularity;
    struct mw_region *region = size ? create_region() : NULL;
    void *start = region ? backend->reserve(pool->options.backend_context, size) : NULL;
    if ((uintptr_t)start % MW_GRAIN) {
        backend->unreserve(pool->options.backend_context, start, size);
        start = NULL;
    }
    if (start) {
        make_absent(pool, add_region(pool, region, start, size));
        pool->range = region;
    } else if (region) {
        mw_owned_destroy(region->owned);
    }
}

static void unmap(struct memwhy_pool *pool, uintptr_t start, size_t size)
{
    memwhy_note_span_returned(pool->name, (void *)start, size);
    pool->backend.unmap(pool->options.backend_context, (void *)start, size);
    pool->held_bytes -= size;
}

static void release(struct memwhy_pool *pool, struct mw_region *region)
{
    memwhy_note_region_returned(pool->name, (void *)region->start);
    pool->backend.release(pool->options.backend_context, region->given, region->given_size);
    pool->held_bytes -= region->size;
    mw_owned_destroy(region->owned);
}

static void release_range(struct memwhy_pool *pool, struct mw_region *range)
{
    uintptr_t mapped_from = range->start;
    mw_each_block (block, range) {
        if (block->state == MW_BLOCK_ABSENT)
            mapped_from = mw_block_end(block);
        else if (block->above == &range->edge || block->above->state == MW_BLOCK_ABSENT)
            unmap(pool, mapped_from, mw_block_end(block) - mapped_from);
    }
    pool->backend.unreserve(pool->options.backend_context, (void *)range->start, range->size);
    mw_owned_destroy(range->owned);
}

void mw_regions_deinit(struct memwhy_pool *pool)
{
    for (struct mw_region *region = pool->regions, *next; region; region = next) {
        next = region->next;
        if (region == pool->range)
            release_range(pool, region);
        else
            release(pool, region);
    }
}

/* These two round to a granule's boundary, counted from the range's start. Its end is one too. */
static uintptr_t granule_above(const struct memwhy_pool *pool, uintptr_t address)
{
    const struct mw_region *range = pool->range;
    const size_t offset = mw_round_up(address - range->start, pool->backend.granularity);
    return range->start + mw_min(offset, range->size);
}

static uintptr_t granule_below(const struct memwhy_pool *pool, uintptr_t address)
{
    const size_t offset = address - pool->range->start;
    return offset == pool->range->size ? address : address - offset % pool->backend.granularity;
}

/* Maps the first `wish` bytes of an absent block. If refused, it halves that, down to `need`. */
static enum mw_growth map_part(struct memwhy_pool *pool, struct mw_block *absent, size_t need,
                               size_t wish)
{
    assert(mw_peek(absent->state) == MW_BLOCK_ABSENT);
    const uintptr_t start = absent->start;
    const size_t most = granule_below(pool, start + mw_min(absent->size, room_left(pool))) - start;
    need = granule_above(pool, start + need) - start;
    if (need > most)
        return MW_AT_LIMIT;
    if (!mw_heap_prepare(&pool->heap))
        return MW_NO_BOOKKEEPING;
    size_t size;
    for (wish = mw_min(wish, most);; wish /= 2) {
        size = mw_max(need, granule_below(pool, start + wish) - start);
        if (pool->backend.map(pool->options.backend_context, (void *)start, size))
            break;
        if (size == need)
            return MW_REFUSED;
    }
    memwhy_note_span(pool->name, (void *)start, size);
    if (size == absent->size)
        unlist_absent(absent);
    gain(pool, size < absent->size ? mw_heap_split(&pool->heap, absent, size) : absent);
    return MW_GREW;
}

static bool is_open(const struct memwhy_pool *pool, const struct mw_block *block)
{
    return mw_peek(block->state) == MW_BLOCK_ABSENT || mw_is_free_in(block, &pool->heap.common);
}

/* Finds a run of common holes and absent blocks that would hold the request once it is mapped.
 * Returns the run's first absent block, and in `end_ret` where the request would end. */
static struct mw_block *find_run(const struct memwhy_pool *pool, struct mw_request request,
                                 uintptr_t *end_ret)
{
    for (struct mw_block *absent = pool->absent; absent; absent = absent->next) {
        const struct mw_block *low = is_open(pool, absent->below) ? absent->below : absent;
        if (is_open(pool, low->below))
            continue;
        const uintptr_t end = mw_round_up(low->start, request.alignment) + request.size;
        const struct mw_block *high = absent;
        while (mw_block_end(high) < end && is_open(pool, high->above))
            high = high->above;
        if (mw_block_end(high) >= end) {
            *end_ret = end;
            return absent;
        }
    }
    return NULL;
}

static enum mw_growth grow_in_place(struct memwhy_pool *pool, struct mw_request request,
                                    size_t wish)
{
    uintptr_t end = 0;
    struct mw_block *absent = find_run(pool, request, &end);
    if (!absent)
        return MW_AT_LIMIT;
    for (;;) {
        struct mw_block *hole = absent->above;
        const bool is_last = end <= mw_block_end(absent) || end <= mw_block_end(hole);
        struct mw_block *next = hole->above;
        const size_t need = mw_min(end - absent->start, absent->size);
        const enum mw_growth growth = map_part(pool, absent, need, is_last ? wish : 0);
        if (is_last || growth != MW_GREW)
            return growth;
        absent = next;
    }
}

/* Once a backend has returned an unaligned region, we ask for an extra grain and align it here. */
static bool ask_backend(struct memwhy_pool *pool, struct mw_region *region, size_t size)
{
    void *context = pool->options.backend_context;
    region->given_size = size + pool->region_slack;
    region->given = pool->backend.acquire(context, region->given_size);
    if (pool->region_slack || (uintptr_t)region->given % MW_GRAIN == 0)
        return region->given;
    pool->backend.release(context, region->given, region->given_size);
    pool->region_slack = MW_GRAIN;
    return ask_backend(pool, region, size);
}

static enum mw_growth acquire(struct memwhy_pool *pool, size_t need, size_t wish)
{
    if (need > room_left(pool))
        return MW_AT_LIMIT;
    struct mw_region *region = mw_heap_prepare(&pool->heap) ? create_region() : NULL;
    if (!region)
        return MW_NO_BOOKKEEPING;
    size_t size;
    for (wish = mw_min(wish, room_left(pool));; wish /= 2) {
        size = mw_max(need, wish & -(size_t)MW_GRAIN);
        if (ask_backend(pool, region, size))
            break;
        if (size == need) {
            mw_owned_destroy(region->owned);
            return MW_REFUSED;
        }
    }
    void *start = (void *)mw_round_up((uintptr_t)region->given, MW_GRAIN);
    memwhy_note_region(pool->name, start, size);
    gain(pool, add_region(pool, region, start, size));
    return MW_GREW;
}

enum mw_growth mw_regions_grow(struct memwhy_pool *pool, struct mw_request request, bool generously)
{
    const size_t least = generously ? LEAST_STEP : 0;
    const size_t held = generously ? pool->held_bytes : 0;
    const enum mw_growth growth = grow_in_place(pool, request, mw_max(least, held / HELD_PER_STEP));
    /* Separate regions never merge, so a pool with no range doubles, to keep them few. */
    return growth != MW_AT_LIMIT
               ? growth
               : acquire(pool, request.size + request.alignment - MW_GRAIN,
                         mw_max(least, pool->range ? held / HELD_PER_STEP : held));
}

static bool is_idle(const struct memwhy_pool *pool, const struct mw_region *region)
{
    const struct mw_block *block = region->edge.above;
    return region != pool->range && mw_is_free_in(block, &pool->heap.common) &&
           block->size == region->size;
}

/* Unmaps up to `most` bytes of a hole, in whole granules, starting from its high end. */
static void trim_hole(struct memwhy_pool *pool, struct mw_block *hole, size_t most)
{
    struct mw_heap *heap = &pool->heap;
    const uintptr_t end = granule_below(pool, mw_block_end(hole));
    if (end <= hole->start)
        return;
    const uintptr_t start = granule_above(pool, end - mw_min(most, end - hole->start));
    if (start >= end || !mw_heap_prepare(heap))
        return;
    mw_bins_remove(&heap->common.bins, hole);
    if (start > hole->start)
        mw_lane_shelve(&heap->common, mw_heap_split(heap, hole, start - hole->start), 0);
    struct mw_block *idle = hole;
    if (end < mw_block_end(hole)) {
        idle = mw_heap_split(heap, hole, end - start);
        mw_bins_add(&heap->common.bins, hole);
    }
    unmap(pool, start, end - start);
    make_absent(pool, idle);
}

size_t mw_regions_trim(struct memwhy_pool *pool, size_t least, bool also_holes)
{
    const size_t before = pool->held_bytes;
    for (struct mw_region **link = &pool->regions, *region; (region = *link);) {
        if (!is_idle(pool, region) || pool->held_bytes - region->size < least) {
            link = &region->next;
            continue;
        }
        *link = region->next;
        mw_bins_remove(&pool->heap.common.bins, region->edge.above);
        mw_heap_drop_record(&pool->heap, region->edge.above);
        release(pool, region);
    }
    if (!also_holes || !pool->range)
        return before - pool->held_bytes;
    for (struct mw_block *block = pool->range->edge.below, *below;
         block != &pool->range->edge && pool->held_bytes > least; block = below) {
        below = block->below;
        if (mw_is_free_in(block, &pool->heap.common))
            trim_hole(pool, block, pool->held_bytes - least);
    }
    return before - pool->held_bytes;
}
