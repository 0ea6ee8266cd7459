/* A pool's life: options, creation, trimming and the end. */
#include <errno.h>
#include <memwhy/annotate.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "pool/cache.h"

_Static_assert(sizeof(struct memwhy_pool_options) == 23 * sizeof(size_t),
               "programs are built on it");
_Static_assert(sizeof(struct memwhy_pool_backend) == 20 * sizeof(size_t),
               "programs are built on it");
_Static_assert(sizeof(struct memwhy_pool_stats) == 20 * sizeof(size_t), "programs are built on it");

enum { TRIM_PATIENCE = 5 * MW_MILLISECOND };

static mw_spinlock names_lock;
static struct memwhy_pool *pools;

static bool are_zero(const size_t *words, size_t count)
{
    while (count && !words[count - 1])
        count--;
    return !count;
}

static const char *fault_of_backend(const struct memwhy_pool_backend *backend)
{
    const size_t granularity = backend->granularity;
    if (!backend->acquire || !backend->release)
        return "the backend needs acquire and release";
    if (backend->reserve && (!backend->unreserve || !backend->map || !backend->unmap))
        return "a backend with reserve needs unreserve, map and unmap";
    if (backend->reserve && (granularity < MW_GRAIN || granularity & (granularity - 1)))
        return "the backend's granularity must be a power of two, from 256 up";
    if (backend->record && (!backend->is_done || !backend->forget))
        return "a backend with record needs is_done and forget";
    if (!are_zero(backend->reserved, mw_countof(backend->reserved)))
        return "the backend's reserved words are not zero: it was not zeroed, or is for a later "
               "version";
    return NULL;
}

static const char *fault_of(const struct memwhy_pool_options *options)
{
    if (!are_zero(options->reserved, mw_countof(options->reserved)))
        return "the options' reserved words are not zero: they were not zeroed, or are for a later "
               "version";
    if (options->limit && options->limit < MW_GRAIN)
        return "the limit is below the smallest block, of 256 bytes";
    if (options->initial > mw_min(options->limit ?: SIZE_MAX, MW_LARGEST_REQUEST))
        return "the initial size exceeds the limit";
    if ((unsigned)options->memory > MEMWHY_POOL_OPENCL)
        return "there is no such kind of memory";
    return options->backend ? fault_of_backend(options->backend) : NULL;
}

static bool open_backend(struct memwhy_pool *pool)
{
    if (pool->options.backend) {
        pool->backend = *pool->options.backend;
        return true;
    }
    return pool->options.memory == MEMWHY_POOL_CUDA     ? mw_backend_cuda(pool)
           : pool->options.memory == MEMWHY_POOL_OPENCL ? mw_backend_opencl(pool)
                                                        : mw_backend_host(pool);
}

/* memwhy knows a pool by its name, so a second of one name gets a number. */
static void take_name(struct memwhy_pool *pool, const char *name)
{
    mw_copy_printable(pool->name, name, sizeof pool->name);
    char stem[sizeof pool->name - sizeof "#4294967295"];
    mw_copy_printable(stem, name, sizeof stem);
    mw_spinlock_take(&names_lock);
    unsigned number = 1;
    for (const struct memwhy_pool *other = pools; other;) {
        const bool is_taken = strcmp(other->name, pool->name) == 0;
        if (is_taken)
            snprintf(pool->name, sizeof pool->name, "%s#%u", stem, ++number);
        other = is_taken ? pools : other->next;
    }
    pool->next = pools;
    pools = pool;
    mw_spinlock_give(&names_lock);
}

static void give_up_name(const struct memwhy_pool *pool)
{
    mw_spinlock_take(&names_lock);
    struct memwhy_pool **link = &pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    mw_spinlock_give(&names_lock);
}

static bool take_initial(struct memwhy_pool *pool)
{
    const size_t size =
        mw_min(mw_round_up(pool->options.initial, MW_GRAIN), pool->options.limit ?: SIZE_MAX);
    if (!size || mw_regions_grow(pool, (struct mw_request){size, MW_GRAIN}, false) == MW_GREW)
        return true;
    return mw_pool_fail(ENOMEM, "the backend cannot give the initial %s", mw_bytes(size));
}

struct memwhy_pool *memwhy_pool_create(const struct memwhy_pool_options *options)
{
    static const struct memwhy_pool_options defaults;
    options = options ?: &defaults;
    const char *fault = fault_of(options);
    if (fault)
        return mw_pool_fail(EINVAL, "%s", fault);
    void *allocation;
    struct memwhy_pool *pool = mw_pool_lines(sizeof *pool, &allocation);
    if (!pool)
        return mw_pool_fail_bookkeeping();
    pool->allocation = allocation;
    pool->options = *options;
    pool->options.limit =
        options->limit > MW_LARGEST_REQUEST ? 0 : options->limit & -(size_t)MW_GRAIN;
    pool->options.cache_limit = options->cache_limit ?: 512 * MW_MIB;
    take_name(pool, options->name && *options->name ? options->name : "pool");
    if (((mw_heap_refill(&pool->heap) && mw_caches_init(pool)) || mw_pool_fail_bookkeeping()) &&
        open_backend(pool)) {
        memwhy_note_limit(pool->name, pool->options.limit);
        mw_regions_init(pool);
        if (take_initial(pool))
            return pool;
    }
    const int cause = errno;
    if (options->backend) /* whose context is still the caller's */
        pool->backend.finish = NULL;
    memwhy_pool_destroy(pool);
    errno = cause;
    return NULL;
}

void memwhy_pool_destroy(struct memwhy_pool *pool)
{
    if (!pool)
        return;
    for (const struct mw_region *region = pool->regions; region; region = region->next)
        mw_each_block (block, region)
            if (block->state == MW_BLOCK_LIVE || block->state == MW_BLOCK_WAITING)
                mw_remarks_destroy(block->remarks);
    mw_streams_deinit(pool);
    mw_regions_deinit(pool);
    mw_heap_deinit(&pool->heap);
    if (pool->backend.finish)
        pool->backend.finish(pool->options.backend_context);
    give_up_name(pool);
    free(pool->cache_allocation);
    free(pool->allocation);
}

size_t memwhy_pool_trim(struct memwhy_pool *pool)
{
    mw_spinlock_take(&pool->lock);
    mw_caches_freeze(pool);
    mw_caches_thaw(pool);
    mw_streams_settle(pool, NULL);
    /* Even on an idle stream an event takes a moment. */
    for (const uint64_t start = mw_now();
         mw_streams_are_busy(pool) && mw_now() - start < TRIM_PATIENCE;) {
        mw_pool_pause(pool, start);
        mw_streams_settle(pool, NULL);
    }
    const size_t bytes = mw_regions_trim(pool, pool->options.initial, true);
    mw_spinlock_give(&pool->lock);
    return bytes;
}
