/* The pool's figures, and what they say about a failure. */
#include "base/failure_rule.h"
#include "pool/cache.h"

void mw_pool_read_stats(const struct memwhy_pool *pool, struct memwhy_pool_stats *ret)
{
    const struct mw_heap *heap = &pool->heap;
    *ret = (struct memwhy_pool_stats){
        .limit = pool->options.limit,
        .held_bytes = pool->held_bytes,
        .in_use_bytes = heap->taken_bytes,
        .requested_bytes = pool->tally.requested_bytes,
        .waiting_bytes = pool->waiting_bytes,
        .free_bytes = pool->held_bytes - heap->taken_bytes - pool->waiting_bytes,
        .largest_free_bytes = mw_heap_largest_free(heap),
        .live_blocks = heap->taken_blocks,
        .allocations = pool->tally.allocations,
        .failures = pool->failures,
        .peak_held_bytes = pool->peak_held_bytes,
        .peak_taken_bytes = heap->peak_taken_bytes,
    };
}

void memwhy_pool_get_stats(struct memwhy_pool *pool, struct memwhy_pool_stats *ret)
{
    mw_spinlock_take(&pool->lock);
    if (pool->waiting)
        mw_streams_settle(pool, NULL);
    mw_caches_freeze(pool);
    mw_pool_read_stats(pool, ret);
    mw_caches_thaw(pool);
    mw_spinlock_give(&pool->lock);
}

void mw_pool_diagnose(const struct mw_pool_failure *failure, char *text, size_t size)
{
    const struct memwhy_pool_stats *stats = &failure->stats;
    const size_t request = failure->requested;
    const size_t room =
        failure->backend_refused || !stats->limit ? stats->held_bytes : stats->limit;
    const size_t free_bytes = room - stats->in_use_bytes - stats->waiting_bytes;
    const int length = snprintf(text, size, "A request for %s failed: ", mw_bytes(request));
    text += length;
    size -= (size_t)length;
    if (request > (stats->limit ?: MW_LARGEST_REQUEST))
        snprintf(text, size, "it exceeds the whole limit of %s (oversized).",
                 mw_bytes(stats->limit ?: MW_LARGEST_REQUEST));
    else if (failure->stream_bytes && free_bytes + stats->waiting_bytes >= request)
        snprintf(text, size, "%s is freed, but streams have not shown their work on it to be done.",
                 mw_bytes(failure->stream_bytes));
    else if (failure->backend_refused && (free_bytes < request || stats->limit))
        snprintf(text, size,
                 "the backend has no more to give. The pool holds %s, of which %s live block%s "
                 "take %s.",
                 mw_bytes(stats->held_bytes), mw_count(stats->live_blocks),
                 mw_plural(stats->live_blocks), mw_bytes(stats->in_use_bytes));
    else if (mw_is_full(request, stats->in_use_bytes, free_bytes, room, MW_FULL_PERCENT))
        snprintf(text, size, "%s of %s is in %s live block%s (retained).",
                 mw_bytes(stats->in_use_bytes), mw_bytes(room), mw_count(stats->live_blocks),
                 mw_plural(stats->live_blocks));
    else if (failure->alignment > MW_GRAIN)
        snprintf(text, size, "%s is free, but no hole fits it at an alignment of %s (fragmented).",
                 mw_bytes(free_bytes), mw_bytes(failure->alignment));
    else if (room > stats->held_bytes)
        snprintf(text, size,
                 "%s is free, but in holes of up to %s and %s of room to grow (fragmented).",
                 mw_bytes(free_bytes), mw_bytes(stats->largest_free_bytes),
                 mw_bytes(room - stats->held_bytes));
    else
        snprintf(text, size, "%s is free, but the largest hole is %s (fragmented).",
                 mw_bytes(free_bytes), mw_bytes(stats->largest_free_bytes));
}
