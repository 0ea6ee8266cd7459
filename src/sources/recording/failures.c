#include "sources/recording/failures.h"

#include "analysis/places.h"
#include "sources/recording/pool_entries.h"

/* What glibc adds to a block on average, and the most that it asks for beyond a request. */
enum { BLOCK_OVERHEAD = 16, ARENA_STEP = 128 << 20 };

static uint64_t room_under(struct mw_ledger_limit limit)
{
    return mw_known(limit.most) && limit.most ? mw_rest(limit.most, limit.used) : MW_UNKNOWN;
}

static struct mw_failure *host_figures(const struct mw_ledger_failure *frozen,
                                       const struct mw_ledger_header *header)
{
    const struct {
        struct mw_ledger_limit limit;
        const char *name;
    } limits[] = {
        {frozen->address_space, "the limit on address space (ulimit -v)"},
        {frozen->data, "the limit on data (ulimit -d)"},
        {frozen->machine,
         frozen->machine.used ? "the machine's commit limit" : "the machine's memory and swap"},
    };
    size_t tightest = 0;
    for (size_t i = 1; i < mw_countof(limits); i++)
        if (room_under(limits[i].limit) < room_under(limits[tightest].limit))
            tightest = i;
    const struct mw_ledger_limit limit = limits[tightest].limit;

    struct mw_failure *failure = mw_failure_create(MW_SYSTEM);
    failure->requested_bytes = mw_min(frozen->size, (uint64_t)INT64_MAX);
    /* Another allocator keeps the heap inside its mappings. */
    failure->in_use_bytes = header->has_libc_malloc
                                ? frozen->heap_bytes + frozen->mmap_bytes
                                : mw_max(frozen->heap_bytes, frozen->mmap_bytes);
    if (mw_rest(room_under(limit), ARENA_STEP) > failure->requested_bytes)
        return failure; /* none of these stood in the way */
    failure->limit_bytes = limit.most;
    failure->limit_name = limits[tightest].name;
    const uint64_t in_arenas = mw_rest(frozen->heap_bytes, frozen->mapped_heap_bytes) +
                               (uint64_t)mw_max(frozen->heap_blocks, 0) * BLOCK_OVERHEAD;
    failure->held_bytes = failure->in_use_bytes +
                          (header->has_libc_malloc ? mw_rest(frozen->arena_bytes, in_arenas) : 0);
    failure->other_bytes = mw_rest(limit.used, failure->held_bytes);
    return failure;
}

static void add_host_largest_sites(const struct mw_image *image,
                                   const struct mw_ledger_failure *frozen,
                                   struct mw_failure *failure)
{
    for (size_t i = 0; i < MW_FROZEN_SITES; i++) {
        const struct mw_ledger_site_total *total = &frozen->largest_sites[i];
        const struct mw_ledger_site *site = mw_image_site(image, total->site);
        if (total->bytes <= 0 || !site || site->domain >= image->process->domains.count)
            continue;
        const struct mw_domain *domain = &image->process->domains.items[site->domain];
        const mw_stack stack = mw_image_stack(image, total->site);
        if (mw_is_host_memory(domain) && !mw_holds_the_heap(image->stacks, domain, stack))
            mw_vec_push(&failure->largest_sites,
                        {stack, (uint64_t)total->bytes, (uint64_t)mw_max(total->blocks, 1)});
    }
}

/* Its own limit, if the request ran into that; else that of what refused to let it grow. */
static void set_pool_limit(const struct mw_ledger_fill *fill, const struct mw_failure *host,
                           struct mw_failure *failure)
{
    const uint64_t held = mw_max(fill->held_bytes, fill->taken_bytes);
    const bool is_own = fill->limit && failure->requested_bytes > mw_rest(fill->limit, held);
    if (!is_own && host && mw_known(host->limit_bytes)) {
        failure->limit_bytes = host->limit_bytes;
        failure->limit_name = host->limit_name;
        failure->other_bytes = mw_rest(host->held_bytes + host->other_bytes, held);
    } else if (!is_own && fill->device.total_bytes) {
        failure->limit_bytes = fill->device.total_bytes;
    } else if (fill->limit) {
        failure->limit_bytes = fill->limit;
        failure->limit_name = failure->supplier == MW_DEVICE ? "the limit on one buffer" : NULL;
    } else if (failure->supplier == MW_POOL && fill->peak_held_bytes) {
        failure->limit_bytes = fill->peak_held_bytes;
        failure->limit_name = "the most that the pool has held";
    }
}

static struct mw_failure *pool_figures(const struct mw_ledger_failure *frozen, uint32_t kind,
                                       const struct mw_failure *host)
{
    const struct mw_ledger_fill *fill = &frozen->fill;
    struct mw_failure *failure = mw_failure_create(kind == MW_POOL_DEVICE  ? MW_DEVICE
                                                   : kind == MW_POOL_TORCH ? MW_TORCH
                                                   : kind == MW_POOL_BFC   ? MW_BFC
                                                                           : MW_POOL);
    failure->requested_bytes = kind == MW_POOL_DEVICE && !mw_known(frozen->size)
                                   ? MW_UNKNOWN
                                   : mw_min(frozen->size, (uint64_t)INT64_MAX);
    failure->in_use_bytes = fill->taken_bytes;
    failure->held_bytes = mw_max(fill->held_bytes, fill->taken_bytes);
    if (fill->device.total_bytes) {
        failure->device_bytes = fill->device.total_bytes;
        failure->device_free_bytes = fill->device.free_bytes;
        failure->counted_bytes = mw_max(fill->device.counted_bytes, failure->held_bytes);
    }
    set_pool_limit(fill, host, failure);
    return failure;
}

static struct mw_failure *read_failure(struct mw_image *image,
                                       const struct mw_ledger_failure *frozen,
                                       const struct mw_buffer *entries)
{
    const struct mw_ledger_site *site = mw_image_site(image, frozen->site);
    const struct mw_ledger_pool *pool = site && site->domain < image->process->domains.count
                                            ? mw_ledger_pool_of(&image->ledger, site->domain)
                                            : NULL;
    struct mw_failure *failure =
        !pool || frozen->host_refused ? host_figures(frozen, &image->ledger.header) : NULL;
    /* Where the host has run out, a pool is the matter only if it holds most of that. */
    if (pool && (!failure || (pool->kind != MW_POOL_TENSORS &&
                              mw_max(frozen->fill.held_bytes, frozen->fill.taken_bytes) >=
                                  failure->in_use_bytes / 2))) {
        struct mw_failure *host = failure;
        failure = pool_figures(frozen, pool->kind, host);
        failure->memory = image->process->domains.items[pool->domain].name;
        mw_failure_destroy(host);
    } else {
        add_host_largest_sites(image, frozen, failure);
    }
    if (pool)
        mw_failure_read_entries(image, pool, entries, failure);
    failure->recovered = frozen->was_retried;
    failure->time = mw_image_time(image, frozen->time);
    failure->stack = mw_image_stack(image, frozen->site);
    failure->limit_name = mw_intern(image->stacks, failure->limit_name);
    return failure;
}

void mw_read_failures(struct mw_image *image)
{
    const struct mw_ledger *ledger = &image->ledger;
    if (!ledger->failures || !ledger->failures->count)
        return;
    struct mw_failure *latest =
        read_failure(image, &ledger->failures->latest, &ledger->latest_entries);
    struct mw_failure *first =
        ledger->failures->count > 1
            ? read_failure(image, &ledger->failures->first, &ledger->first_entries)
            : NULL;
    if (first && latest->recovered && !first->recovered) { /* as when an error handler allocates */
        mw_failure_destroy(latest);
        latest = first;
        first = NULL;
    }
    latest->times = ledger->failures->count;
    image->process->failure = latest;
    image->process->first_failure = first;
}
