/* A pool is a heap under one lock, its regions, and caches in front of it.
 *
 * Lock order: the pool's, then caches'. A thread that holds a cache waits for nothing. */
#pragma once

#include "pool/heap.h"
#include "pool/lock.h"

enum { MW_POOL_NAME_SIZE = 59, MW_DIAGNOSIS_SIZE = 320 };

/* Of sizes and alignments, so that their sum has a bin. */
#define MW_LARGEST_REQUEST ((size_t)1 << (MW_SIZE_BITS - 2))

struct mw_region {
    struct mw_block edge; /* the lowest block is above it, and the highest below */
    struct mw_region *next;
    uintptr_t start;
    size_t size;
    void *given; /* by the backend, before alignment */
    size_t given_size;
    void *allocation; /* of this struct, before alignment */
};

/* A cache's share of these may be negative: any thread frees any block. */
struct mw_tally {
    size_t allocations;
    size_t requested_bytes;
};

struct mw_pool_failure {
    size_t requested; /* 0 if there has been none */
    size_t alignment;
    bool backend_refused;
    size_t stream_bytes; /* freed, but not yet free for all */
    struct memwhy_pool_stats stats;
};

struct memwhy_pool {
    /* Seldom written. */
    struct mw_cache *caches;
    size_t cache_mask;
    size_t largest_cached;
    struct memwhy_pool_options options;
    struct memwhy_pool_backend backend;
    char name[MW_POOL_NAME_SIZE];
    void *allocation;
    struct memwhy_pool *next; /* of all that exist */

    _Alignas(64) mw_spinlock lock;
    struct mw_tally tally;
    struct mw_heap heap;

    _Alignas(64) struct mw_region *regions;
    struct mw_region *range; /* the one that grows in place, if any */
    struct mw_block *absent; /* its unmapped parts */
    size_t region_slack;
    size_t held_bytes;
    size_t peak_held_bytes;
    struct mw_block *waiting;
    size_t waiting_bytes;
    size_t cache_users;
    void *cache_allocation;
    size_t failures;
    struct mw_pool_failure failure;
};

#define mw_each_block(block, region)                                                               \
    for (struct mw_block *block = (region)->edge.above; /* NOLINT(bugprone-macro-parentheses) */   \
         (block) != &(region)->edge; (block) = (block)->above)

/* support.c. The two that fail return NULL. */
void *mw_pool_fail(int code, const char *format, ...) MW_PRINTF(2, 3);
/* Zeroed bookkeeping, on a cache line of its own. `allocation_ret` is what to free. */
void *mw_pool_lines(size_t size, void **allocation_ret);
void *mw_pool_fail_bookkeeping(void);
/* Names and labels end up in the lines of a dump. */
void mw_copy_printable(char *to, const char *text, size_t size);

/* regions.c, under the lock. */
enum mw_growth { MW_GREW, MW_AT_LIMIT, MW_REFUSED, MW_NO_BOOKKEEPING };
void mw_regions_init(struct memwhy_pool *pool);
void mw_regions_deinit(struct memwhy_pool *pool);
/* Makes a common hole for the request, with room to spare if `generously`. */
enum mw_growth mw_regions_grow(struct memwhy_pool *pool, struct mw_request request,
                               bool generously);
/* Gives back whole regions and, if `also_holes`, idle parts of the range. Keeps `least` held. */
size_t mw_regions_trim(struct memwhy_pool *pool, size_t least, bool also_holes);

/* streams.c, under the lock. */
struct mw_lane *mw_streams_lane(struct memwhy_pool *pool, void *stream);
bool mw_streams_mark(struct mw_block *block, struct mw_lane *lane);
/* For a block that has left the directory. It needs a mark for `lane` if it has any others. */
void mw_streams_free(struct memwhy_pool *pool, struct mw_block *block, struct mw_lane *lane);
/* Polls its fence, and records the next that is wanted. False if that cannot be done. */
bool mw_streams_advance(struct memwhy_pool *pool, struct mw_lane *lane);
/* Makes common what the streams are done with, but leaves `spared` its own. Never waits. */
void mw_streams_settle(struct memwhy_pool *pool, const struct mw_lane *spared);
/* Whether a fence is yet to be passed. */
bool mw_streams_are_busy(const struct memwhy_pool *pool);
void mw_streams_deinit(struct memwhy_pool *pool);
struct mw_remarks *mw_remarks_of(struct mw_block *block);
void mw_remarks_destroy(struct mw_remarks *remarks);

/* calls.c. Whether this is a live block. */
bool mw_pool_has(struct memwhy_pool *pool, const void *start);

/* shortage.c. Called under the lock, which it may let go meanwhile. Says why if it fails. */
struct mw_block *mw_pool_try_harder(struct memwhy_pool *pool, struct mw_request request,
                                    size_t requested);

/* Lets go of the lock for a time that grows with that since `since`. */
void mw_pool_pause(struct memwhy_pool *pool, uint64_t since);

/* stats.c, under the lock and with the caches frozen. */
void mw_pool_read_stats(const struct memwhy_pool *pool, struct memwhy_pool_stats *ret);
void mw_pool_diagnose(const struct mw_pool_failure *failure, char *text, size_t size);

/* backends/. Each fills in pool->backend and options.backend_context, or fails. */
bool mw_backend_host(struct memwhy_pool *pool);
bool mw_backend_cuda(struct memwhy_pool *pool);
bool mw_backend_opencl(struct memwhy_pool *pool);

MW_INLINE void mw_tally_allocation(struct mw_tally *tally, struct mw_block *block, size_t requested)
{
    block->requested = requested;
    tally->allocations++;
    tally->requested_bytes += requested;
}
