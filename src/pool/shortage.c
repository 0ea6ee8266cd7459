/* What a request goes through when the bins have no hole for it, cheapest first. */
#include <errno.h>
#include <memwhy/annotate.h>

#include "base/clock.h"
#include "pool/cache.h"

enum { MOST_RECLAIMS = 64 };

struct attempt {
    struct memwhy_pool *pool;
    struct mw_request request;
    enum mw_growth growth; /* how the last try to grow went */
};

static struct mw_block *find(struct attempt *attempt)
{
    if (mw_heap_prepare(&attempt->pool->heap))
        return mw_heap_search(&attempt->pool->heap, attempt->request);
    attempt->growth = MW_NO_BOOKKEEPING;
    return NULL;
}

static struct mw_block *find_or_grow(struct attempt *attempt)
{
    struct mw_block *block = find(attempt);
    if (block || attempt->growth == MW_NO_BOOKKEEPING)
        return block;
    attempt->growth = mw_regions_grow(attempt->pool, attempt->request, true);
    return attempt->growth == MW_GREW ? find(attempt) : NULL;
}

/* The limit also bounds the range's addresses, so its holes help only a backend that is short. */
static bool release_idle(const struct attempt *attempt)
{
    return mw_regions_trim(attempt->pool, 0, attempt->growth == MW_REFUSED);
}

static struct mw_block *try_all(struct attempt *attempt)
{
    struct memwhy_pool *pool = attempt->pool;
    mw_caches_freeze(pool);
    mw_caches_thaw(pool);
    mw_streams_settle(pool, NULL);
    struct mw_block *block = find_or_grow(attempt);
    return block ?: release_idle(attempt) ? find_or_grow(attempt) : NULL;
}

static void pause_unlocked(struct memwhy_pool *pool, uint64_t since)
{
    mw_spinlock_give(&pool->lock);
    mw_sleep(mw_min((mw_now() - since) / 8 + MW_MICROSECOND, MW_MILLISECOND));
    mw_spinlock_take(&pool->lock);
}

/* Waits for the work that the streams have now, which takes each two fences at most. */
static struct mw_block *try_after_streams(struct attempt *attempt)
{
    struct memwhy_pool *pool = attempt->pool;
    const uint64_t start = mw_now();
    struct mw_block *block = try_all(attempt);
    for (struct mw_lane *lane = pool->heap.common.next; lane && !block; lane = lane->next) {
        for (const uint64_t wanted = lane->wanted;
             !block && lane->event && lane->passed < wanted;) {
            pause_unlocked(pool, start);
            block = try_all(attempt);
        }
    }
    return block;
}

static struct mw_block *try_after_reclaim(struct attempt *attempt, size_t requested)
{
    static __thread bool is_reclaiming; /* a finalizer may allocate */
    struct memwhy_pool *pool = attempt->pool;
    struct mw_block *block = NULL;
    bool may_help = pool->options.reclaim && !is_reclaiming;
    for (int round = 0; may_help && !block && round < MOST_RECLAIMS; round++) {
        mw_spinlock_give(&pool->lock);
        is_reclaiming = true;
        may_help = pool->options.reclaim(pool->options.context, requested);
        is_reclaiming = false;
        mw_spinlock_take(&pool->lock);
        block = try_after_streams(attempt);
    }
    return block;
}

static struct mw_block *try_after_frees(struct attempt *attempt)
{
    struct mw_block *block = NULL;
    const uint64_t start = mw_now();
    while (!block && (mw_now() - start) / MW_MILLISECOND < attempt->pool->options.wait_ms) {
        pause_unlocked(attempt->pool, start);
        block = try_all(attempt);
    }
    return block;
}

static void give_up(const struct attempt *attempt, size_t requested)
{
    struct memwhy_pool *pool = attempt->pool;
    if (attempt->growth == MW_NO_BOOKKEEPING) {
        mw_pool_fail_bookkeeping();
        return;
    }
    pool->failures++;
    pool->failure = (struct mw_pool_failure){requested, attempt->request.alignment,
                                             attempt->growth == MW_REFUSED};
    mw_caches_freeze(pool);
    mw_pool_read_stats(pool, &pool->failure.stats);
    mw_caches_thaw(pool);
    memwhy_note_failure(pool->name, requested);
    char text[MW_DIAGNOSIS_SIZE];
    mw_pool_diagnose(&pool->failure, text, sizeof text);
    mw_pool_fail(ENOMEM, "%s", text);
}

struct mw_block *mw_pool_try_harder(struct memwhy_pool *pool, struct mw_request request,
                                    size_t requested)
{
    struct attempt attempt = {pool, request, MW_AT_LIMIT};
    struct mw_block *block = NULL;
    if (request.size <= (pool->options.limit ?: MW_LARGEST_REQUEST)) {
        mw_streams_settle(pool, request.lane);
        block = find_or_grow(&attempt);
        block = block ?: try_after_streams(&attempt);
        block = block ?: try_after_reclaim(&attempt, requested);
        block = block ?: try_after_frees(&attempt);
    }
    if (!block)
        give_up(&attempt, requested);
    return block;
}
