/* The allocator proper, which splits and merges blocks. All of it runs under the pool's lock.
 *
 * Each free block belongs to a lane. Anyone may have the blocks of the common lane. A block freed
 * on a stream goes to that stream's lane, and only that stream may have it until a fence (an event
 * recorded on the stream) is done. Neighbours in a lane merge if they wait for the same fence. */
#pragma once

#include "pool/bins.h"
#include "pool/directory.h"

struct mw_lane {
    struct mw_bins bins;
    struct mw_lane *next;
    void *stream;
    void *event;     /* of the latest fence, until it is seen to be done */
    uint64_t fences; /* recorded so far; they are numbered from 1 */
    uint64_t passed; /* the highest fence that is known to be done */
    uint64_t wanted; /* the highest fence that a freed block waits for */
    bool has_ended;  /* the stream may no longer exist */
};

struct mw_spares {
    struct mw_block *first;
    size_t count;
};

enum { MW_SPARE_LISTS = 8 };

/* Picks the thread's cache and spare records. The loader has static TLS for it even in dlopen. */
extern __thread unsigned mw_cache_number __attribute__((tls_model("initial-exec")));

struct mw_heap {
    /* Unused records, in several lists: processors fetch cache lines in pairs, so adjacent records
     * should belong to one thread. */
    struct mw_spares spares[MW_SPARE_LISTS];
    size_t taken_blocks; /* those in the directory: live or cached */
    size_t taken_bytes;
    size_t peak_taken_bytes;
    struct mw_owned *owned; /* the bookkeeping that lasts until the pool is destroyed */
    struct mw_lane common;  /* heads the list of lanes */
    _Alignas(64) struct mw_directory *directory;
};

struct mw_request {
    size_t size; /* a multiple of the grain */
    size_t alignment;
    struct mw_lane *lane;
};

enum { MW_SPARE_RECORDS = 4 }; /* the most that one operation needs */

/* Returns zeroed host memory that starts on a cache line, or NULL. It is added to `list`. */
void *mw_owned_add(struct mw_owned **list, size_t size);
void mw_owned_destroy(struct mw_owned *list);

bool mw_heap_refill(struct mw_heap *heap);

MW_INLINE struct mw_spares *mw_heap_spares(struct mw_heap *heap)
{
    return &heap->spares[mw_cache_number % MW_SPARE_LISTS];
}

/* Reserves the records and directory slot for one operation, so that it cannot fail half way. */
MW_INLINE bool mw_heap_prepare(struct mw_heap *heap)
{
    return mw_likely(mw_heap_spares(heap)->count >= MW_SPARE_RECORDS &&
                     heap->taken_blocks < mw_directory_capacity(heap->directory)) ||
           mw_heap_refill(heap);
}

MW_INLINE struct mw_block *mw_heap_new_record(struct mw_heap *heap)
{
    struct mw_spares *spares = mw_heap_spares(heap);
    struct mw_block *block = spares->first;
    assert(spares->count && mw_peek(block->state) == MW_BLOCK_SPARE);
    spares->first = block->next;
    spares->count--;
    return block;
}

MW_INLINE void mw_heap_drop_record(struct mw_heap *heap, struct mw_block *block)
{
    mw_poke(block->state, MW_BLOCK_SPARE);
    struct mw_spares *spares = mw_heap_spares(heap);
    block->next = spares->first;
    *spares = (struct mw_spares){block, spares->count + 1};
}

/* Cuts the first `size` bytes off a block that is in no bin, and returns them as a new block. */
MW_INLINE struct mw_block *mw_heap_split(struct mw_heap *heap, struct mw_block *block, size_t size)
{
    assert(size && size < block->size);
    struct mw_block *low = mw_heap_new_record(heap);
    mw_poke(low->start, block->start);
    low->size = size;
    low->below = block->below;
    low->above = block;
    low->below->above = low;
    block->below = low;
    mw_poke(block->start, block->start + size);
    block->size -= size;
    return low;
}

/* Merges the block above into `block`. Neither may be in a bin. */
MW_INLINE void mw_heap_join(struct mw_heap *heap, struct mw_block *block)
{
    struct mw_block *high = block->above;
    assert(high->below == block && high->start == mw_block_end(block));
    block->size += high->size;
    block->above = high->above;
    block->above->below = block;
    mw_heap_drop_record(heap, high);
}

/* Makes a block free in `lane` without merging, for when it has no neighbour to merge with. */
MW_INLINE void mw_lane_shelve(struct mw_lane *lane, struct mw_block *block, uint32_t fence)
{
    mw_poke(block->state, MW_BLOCK_FREE);
    block->lane = lane;
    block->fence = fence;
    mw_bins_add(&lane->bins, block);
}

MW_INLINE bool mw_is_free_in(const struct mw_block *block, const struct mw_lane *lane)
{
    return mw_peek(block->state) == MW_BLOCK_FREE && block->lane == lane;
}

/* Makes a block that is in no bin free in `lane`, merged with its neighbours. */
void mw_heap_release(struct mw_heap *heap, struct mw_block *block, struct mw_lane *lane);

/* Allocates a good fit in constant time, or returns NULL. Call mw_heap_prepare first. */
struct mw_block *mw_heap_take(struct mw_heap *heap, struct mw_request request);
/* The same, but it looks at each block that may fit, and so misses none. */
struct mw_block *mw_heap_search(struct mw_heap *heap, struct mw_request request);

/* Takes a live or cached block out of the directory. */
MW_INLINE void mw_heap_take_back(struct mw_heap *heap, const struct mw_block *block, size_t slot)
{
    assert(mw_entry_block(heap->directory->entries[slot]) == block);
    mw_directory_remove(heap->directory, slot);
    heap->taken_blocks--;
    heap->taken_bytes -= block->size;
}

size_t mw_heap_largest_free(const struct mw_heap *heap);
