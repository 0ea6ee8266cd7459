#include "pool/heap.h"

#include <stdlib.h>

enum { SLAB_RECORDS = 254, FIRST_DIRECTORY_SLOTS = 256 };

__thread unsigned mw_cache_number;

struct mw_owned {
    struct mw_owned *next;
};

void *mw_owned_add(struct mw_owned **list, size_t size)
{
    struct mw_owned *owned = calloc(1, size + 64);
    if (!owned)
        return NULL;
    owned->next = *list;
    *list = owned;
    return (void *)mw_round_up((uintptr_t)(owned + 1), 64);
}

void mw_owned_destroy(struct mw_owned *list)
{
    for (struct mw_owned *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

static bool add_slab(struct mw_heap *heap)
{
    struct mw_block *records = mw_owned_add(&heap->owned, SLAB_RECORDS * sizeof *records);
    for (size_t i = SLAB_RECORDS; records && i-- > 0;)
        mw_heap_drop_record(heap, &records[i]);
    return records;
}

static bool grow_directory(struct mw_heap *heap)
{
    const struct mw_directory *old = heap->directory;
    const size_t slots = old ? 2 * (old->mask + 1) : FIRST_DIRECTORY_SLOTS;
    struct mw_directory *new = mw_owned_add(&heap->owned, sizeof *new + slots * sizeof(uint64_t));
    if (!new)
        return false;
    new->mask = slots - 1;
    for (size_t at = 0; old && at <= old->mask; at++)
        if (old->entries[at])
            mw_directory_add(new, mw_entry_block(old->entries[at]));
    /* Publishes the filled table to searches without the lock. */
    mw_publish(heap->directory, new);
    return true;
}

MW_NOINLINE bool mw_heap_refill(struct mw_heap *heap)
{
    if ((!heap->directory || heap->taken_blocks >= mw_directory_capacity(heap->directory)) &&
        !grow_directory(heap))
        return false;
    struct mw_spares *own = mw_heap_spares(heap);
    /* A thread that only frees piles up records. Take those before allocating more. */
    for (struct mw_spares *other = heap->spares; other < heap->spares + MW_SPARE_LISTS; other++) {
        if (own->count < MW_SPARE_RECORDS && other->count > 2 * SLAB_RECORDS) {
            const struct mw_spares few = *own;
            *own = *other;
            *other = few;
        }
    }
    return own->count >= MW_SPARE_RECORDS || add_slab(heap);
}

/* Merging would make a hole wait for the newer fence, so a busy stream would never give it up. */
MW_INLINE bool merges(const struct mw_block *neighbour, const struct mw_lane *lane, uint32_t fence)
{
    return mw_is_free_in(neighbour, lane) && neighbour->fence == fence;
}

void mw_heap_release(struct mw_heap *heap, struct mw_block *block, struct mw_lane *lane)
{
    const uint32_t fence = lane == &heap->common ? 0 : (uint32_t)(lane->wanted = lane->fences + 1);
    if (merges(block->above, lane, fence)) {
        mw_bins_remove(&lane->bins, block->above);
        mw_heap_join(heap, block);
    }
    if (merges(block->below, lane, fence)) {
        block = block->below;
        mw_bins_remove(&lane->bins, block);
        mw_heap_join(heap, block);
    }
    mw_lane_shelve(lane, block, fence);
}

MW_INLINE size_t padding_of(const struct mw_block *hole, size_t alignment)
{
    return -hole->start & (alignment - 1);
}

MW_INLINE struct mw_block *carve(struct mw_heap *heap, struct mw_block *hole,
                                 struct mw_request request)
{
    assert(mw_is_free_in(hole, request.lane) || mw_is_free_in(hole, &heap->common));
    struct mw_lane *lane = hole->lane;
    mw_bins_remove(&lane->bins, hole);
    const size_t padding = padding_of(hole, request.alignment);
    assert(hole->size >= padding + request.size);
    if (mw_unlikely(padding))
        mw_lane_shelve(lane, mw_heap_split(heap, hole, padding), hole->fence);
    struct mw_block *block = hole;
    if (hole->size > request.size) {
        block = mw_heap_split(heap, hole, request.size);
        mw_bins_add(&lane->bins, hole);
    }
    block->lane = request.lane;
    block->remarks = NULL;
    mw_poke(block->state, MW_BLOCK_LIVE);
    mw_directory_add(heap->directory, block);
    heap->taken_blocks++;
    heap->taken_bytes += request.size;
    heap->peak_taken_bytes = mw_max(heap->peak_taken_bytes, heap->taken_bytes);
    return block;
}

struct mw_block *mw_heap_take(struct mw_heap *heap, struct mw_request request)
{
    const size_t size = request.size + request.alignment - MW_GRAIN;
    struct mw_block *hole = mw_bins_fit(&request.lane->bins, size);
    if (request.lane != &heap->common) {
        struct mw_block *common = mw_bins_fit(&heap->common.bins, size);
        hole = !hole || (common && common->size < hole->size) ? common : hole;
    }
    return hole ? carve(heap, hole, request) : NULL;
}

static struct mw_block *search_bins(const struct mw_bins *bins, struct mw_request request)
{
    struct mw_block *hole = mw_bins_from(bins, mw_class_of(request.size, MW_BIN_BITS));
    while (hole && hole->size < request.size + padding_of(hole, request.alignment))
        hole = mw_bins_after(bins, hole);
    return hole;
}

static bool is_open_to(const struct mw_heap *heap, const struct mw_block *block,
                       const struct mw_lane *lane)
{
    return mw_is_free_in(block, lane) || mw_is_free_in(block, &heap->common);
}

/* Finds a run of adjacent holes, the stream's own and common ones, that together fit the request.
 * Merges as much of the run as is needed into one hole, and leaves the rest in its lanes. */
static struct mw_block *gather(struct mw_heap *heap, struct mw_request request)
{
    struct mw_lane *lane = request.lane;
    for (struct mw_block *own = mw_bins_from(&lane->bins, 0); own;
         own = mw_bins_after(&lane->bins, own)) {
        struct mw_block *low = is_open_to(heap, own->below, lane) ? own->below : own;
        if (mw_is_free_in(low->below, lane) || (low != own && low->lane == lane))
            continue; /* each run is tried once, from the lowest of the stream's holes in it */
        const uintptr_t end = low->start + padding_of(low, request.alignment) + request.size;
        struct mw_block *high = low;
        while (mw_block_end(high) < end && is_open_to(heap, high->above, lane))
            high = high->above;
        if (mw_block_end(high) < end)
            continue;
        mw_bins_remove(&low->lane->bins, low);
        while (mw_block_end(low) < end) {
            struct mw_block *next = low->above;
            mw_bins_remove(&next->lane->bins, next);
            if (mw_block_end(next) > end) {
                mw_heap_split(heap, next, end - next->start);
                mw_bins_add(&next->lane->bins, next);
            }
            mw_heap_join(heap, low);
        }
        mw_lane_shelve(lane, low, (uint32_t)(lane->wanted = lane->fences + 1));
        return low;
    }
    return NULL;
}

struct mw_block *mw_heap_search(struct mw_heap *heap, struct mw_request request)
{
    struct mw_block *hole = search_bins(&request.lane->bins, request);
    if (!hole && request.lane != &heap->common)
        hole = search_bins(&heap->common.bins, request) ?: gather(heap, request);
    return hole ? carve(heap, hole, request) : NULL;
}

size_t mw_heap_largest_free(const struct mw_heap *heap)
{
    size_t largest = 0;
    for (const struct mw_lane *lane = &heap->common; lane; lane = lane->next) {
        const struct mw_bins *bins = &lane->bins;
        if (!bins->filled_rows)
            continue;
        const int row = 63 - __builtin_clzl(bins->filled_rows);
        const int bin = row * 64 + 63 - __builtin_clzl(bins->filled[row]);
        for (const struct mw_block *hole = bins->first[bin]; hole; hole = hole->next)
            largest = mw_max(largest, hole->size);
    }
    return largest;
}
