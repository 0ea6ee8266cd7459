#include "analysis/failure.h"

/* The most that glibc asks for beyond a request. */
enum { ARENA_STEP = 128 << 20 };

static uint64_t room_under(struct mw_limit limit)
{
    return mw_known(limit.most) && limit.most ? mw_rest(limit.most, limit.used) : MW_UNKNOWN;
}

/* The failure as the host's, under the tightest of its limits. */
static struct mw_failure host_figures(struct mw_failure failure)
{
    const struct mw_host_reading *host = &failure.host;
    const struct {
        struct mw_limit limit;
        const char *name;
    } limits[] =
        {
            {host->address_space, "the limit on address space (ulimit -v)"},
            {host->data, "the limit on data (ulimit -d)"},
            {host->machine,
             host->machine.used ? "the machine's commit limit" : "the machine's memory and swap"},
        },
      *tightest = limits;
    for (size_t i = 1; i < mw_countof(limits); i++)
        if (room_under(limits[i].limit) < room_under(tightest->limit))
            tightest = &limits[i];

    failure.supplier = MW_SYSTEM;
    failure.memory = NULL;
    failure.map.count = 0;
    failure.largest_free_bytes = failure.device_bytes = failure.device_free_bytes =
        failure.counted_bytes = MW_UNKNOWN;
    failure.largest_sites = host->largest_sites;
    failure.requested_bytes = mw_min(failure.requested_bytes, (uint64_t)INT64_MAX);
    /* Any other malloc keeps the heap inside mappings, which are counted too. */
    failure.in_use_bytes = host->has_libc_malloc ? host->heap.bytes + host->mmap_bytes
                                                 : mw_max(host->heap.bytes, host->mmap_bytes);
    if (mw_rest(room_under(tightest->limit), ARENA_STEP) > failure.requested_bytes)
        return failure; /* none of these limits stood in the way */
    failure.limit_bytes = tightest->limit.most;
    failure.limit_name = tightest->name;
    failure.header_bytes = host->has_libc_malloc ? host->header_bytes : 0;
    failure.probe_bytes = host->probe_bytes;
    const uint64_t in_arenas =
        mw_rest(host->heap.bytes, host->mapped_heap_bytes) + host->header_bytes;
    failure.held_bytes =
        failure.in_use_bytes + (host->has_libc_malloc ? mw_rest(host->arena_bytes, in_arenas) : 0);
    failure.other_bytes = mw_rest(tightest->limit.used, failure.held_bytes);
    return failure;
}

/* The failure as the pool's. The limit is its own if the request ran into that, and otherwise that
 * of the host or the device which refused to let it grow. */
static struct mw_failure pool_figures(struct mw_failure failure, const struct mw_failure *host)
{
    const struct mw_pool_reading *pool = &failure.pool;
    const uint64_t held = failure.held_bytes = mw_max(pool->held_bytes, pool->taken_bytes);
    failure.in_use_bytes = pool->taken_bytes;
    failure.counted_bytes = mw_max(failure.counted_bytes, held);
    const bool is_own =
        pool->limit_bytes && failure.requested_bytes > mw_rest(pool->limit_bytes, held);
    if (!is_own && mw_known(host->limit_bytes)) {
        failure.limit_bytes = host->limit_bytes;
        failure.limit_name = host->limit_name;
        failure.probe_bytes = host->probe_bytes;
        failure.other_bytes = mw_rest(host->held_bytes + host->other_bytes, held);
    } else if (!is_own && mw_known(failure.device_bytes)) {
        failure.limit_bytes = failure.device_bytes;
    } else if (pool->limit_bytes) {
        failure.limit_bytes = pool->limit_bytes;
        failure.limit_name = failure.supplier == MW_DEVICE ? "the limit on one buffer" : NULL;
    } else if (failure.supplier == MW_POOL && pool->peak_held_bytes) {
        failure.limit_bytes = pool->peak_held_bytes;
        failure.limit_name = "the most that the pool has held";
    }
    return failure;
}

struct mw_failure mw_failure_figures(const struct mw_failure *failure)
{
    const struct mw_failure host = failure->host.is_taken ? host_figures(*failure) : *failure;
    const struct mw_pool_reading *pool = &failure->pool;
    /* If the host ran out, it is the pool's failure only if the pool holds half of the memory. */
    const bool is_pools =
        !failure->host.is_taken ||
        (!pool->is_in_heap && mw_max(pool->held_bytes, pool->taken_bytes) >= host.in_use_bytes / 2);
    return pool->is_taken && is_pools ? pool_figures(*failure, &host) : host;
}

uint64_t mw_reserved_bytes(const struct mw_failure *failure)
{
    return mw_rest(failure->other_bytes, failure->header_bytes + failure->probe_bytes);
}

uint64_t mw_context_bytes(const struct mw_failure *failure)
{
    return mw_min(3 * MW_GIB / 2, failure->device_bytes / 4);
}

uint64_t mw_outside_bytes(const struct mw_failure *failure)
{
    return mw_or_zero(
        mw_rest(mw_min(failure->process_bytes, failure->counted_bytes), failure->held_bytes));
}

struct mw_balance mw_balance_of(const struct mw_failure *failure)
{
    const uint64_t held =
        mw_known(failure->held_bytes) ? failure->held_bytes : failure->in_use_bytes;
    struct mw_balance balance = {
        .idle = mw_rest(failure->held_bytes, failure->in_use_bytes),
        .unclaimed =
            mw_min(mw_rest(mw_rest(failure->limit_bytes, held), mw_or_zero(failure->other_bytes)),
                   failure->device_free_bytes),
    };
    if (!mw_known(balance.unclaimed) && mw_known(failure->held_bytes) &&
        failure->supplier != MW_SYSTEM)
        balance.unclaimed = 0; /* whatever its limit, the pool would have grown if it could */
    balance.free = mw_known(failure->in_use_bytes) && mw_known(balance.unclaimed)
                       ? mw_or_zero(balance.idle) + balance.unclaimed
                       : MW_UNKNOWN;
    const uint64_t taken = mw_rest(failure->device_bytes, failure->device_free_bytes);
    balance.others_inferred = !mw_known(failure->process_bytes);
    balance.others = balance.others_inferred
                         ? mw_rest(mw_rest(taken, failure->held_bytes),
                                   mw_outside_bytes(failure) + mw_context_bytes(failure))
                         : mw_rest(taken, failure->process_bytes);
    return balance;
}
