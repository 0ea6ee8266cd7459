#include "recording/autopsy.h"

#include "evidence/places.h"
#include "recording/pieces.h"

/* What glibc adds to a block on average, and the most that it asks for beyond a request. */
enum { BLOCK_OVERHEAD = 16, ARENA_STEP = 128 << 20 };

static uint64_t room_under(struct mw_ledger_limit limit)
{
    return mw_known(limit.most) && limit.most ? mw_rest(limit.most, limit.used) : MW_UNKNOWN;
}

static struct mw_oom *host_figures(const struct mw_ledger_failure *failure,
                                   const struct mw_ledger_header *header)
{
    const struct {
        struct mw_ledger_limit limit;
        const char *name;
    } limits[] = {
        {failure->address_space, "the limit on address space (ulimit -v)"},
        {failure->data, "the limit on data (ulimit -d)"},
        {failure->machine,
         failure->machine.used ? "the machine's commit limit" : "the machine's memory and swap"},
    };
    size_t tightest = 0;
    for (size_t i = 1; i < mw_countof(limits); i++)
        if (room_under(limits[i].limit) < room_under(limits[tightest].limit))
            tightest = i;
    const struct mw_ledger_limit limit = limits[tightest].limit;

    struct mw_oom *oom = mw_oom_create(MW_SYSTEM);
    oom->requested_bytes = mw_min(failure->size, (uint64_t)INT64_MAX);
    /* Another allocator keeps the heap inside its mappings. */
    oom->in_use_bytes = header->has_libc_malloc ? failure->heap_bytes + failure->mmap_bytes
                                                : mw_max(failure->heap_bytes, failure->mmap_bytes);
    if (mw_rest(room_under(limit), ARENA_STEP) > oom->requested_bytes)
        return oom; /* none of these stood in the way */
    oom->limit_bytes = limit.most;
    oom->limit_name = limits[tightest].name;
    const uint64_t in_arenas = mw_rest(failure->heap_bytes, failure->mapped_heap_bytes) +
                               (uint64_t)mw_max(failure->heap_blocks, 0) * BLOCK_OVERHEAD;
    oom->held_bytes = oom->in_use_bytes +
                      (header->has_libc_malloc ? mw_rest(failure->arena_bytes, in_arenas) : 0);
    oom->other_bytes = mw_rest(limit.used, oom->held_bytes);
    return oom;
}

static void add_host_holders(const struct mw_image *image, const struct mw_ledger_failure *failure,
                             struct mw_oom *oom)
{
    for (size_t i = 0; i < MW_FROZEN_SITES; i++) {
        const struct mw_ledger_holder *holder = &failure->holders[i];
        const struct mw_ledger_site *site = mw_image_site(image, holder->site);
        if (holder->bytes <= 0 || !site || site->domain >= image->process->domains.count)
            continue;
        const struct mw_domain *domain = &image->process->domains.items[site->domain];
        const mw_stack stack = mw_image_stack(image, holder->site);
        if (mw_is_host_memory(domain) && !mw_holds_the_heap(image->stacks, domain, stack))
            mw_vec_push(&oom->holders,
                        {stack, (uint64_t)holder->bytes, (uint64_t)mw_max(holder->blocks, 1)});
    }
}

/* Its own limit, if the request ran into that; else that of what refused to let it grow. */
static void set_pool_limit(const struct mw_ledger_fill *fill, const struct mw_oom *host,
                           struct mw_oom *oom)
{
    const uint64_t held = mw_max(fill->held_bytes, fill->taken_bytes);
    const bool is_own = fill->limit && oom->requested_bytes > mw_rest(fill->limit, held);
    if (!is_own && host && mw_known(host->limit_bytes)) {
        oom->limit_bytes = host->limit_bytes;
        oom->limit_name = host->limit_name;
        oom->other_bytes = mw_rest(host->held_bytes + host->other_bytes, held);
    } else if (!is_own && fill->device.total_bytes) {
        oom->limit_bytes = fill->device.total_bytes;
    } else if (fill->limit) {
        oom->limit_bytes = fill->limit;
        oom->limit_name = oom->supplier == MW_DEVICE ? "the limit on one buffer" : NULL;
    } else if (oom->supplier == MW_POOL && fill->peak_held_bytes) {
        oom->limit_bytes = fill->peak_held_bytes;
        oom->limit_name = "the most that the pool has held";
    }
}

static struct mw_oom *pool_figures(const struct mw_ledger_failure *failure, uint32_t kind,
                                   const struct mw_oom *host)
{
    const struct mw_ledger_fill *fill = &failure->fill;
    struct mw_oom *oom = mw_oom_create(kind == MW_POOL_DEVICE  ? MW_DEVICE
                                       : kind == MW_POOL_TORCH ? MW_TORCH
                                       : kind == MW_POOL_BFC   ? MW_BFC
                                                               : MW_POOL);
    oom->requested_bytes = kind == MW_POOL_DEVICE && !mw_known(failure->size)
                               ? MW_UNKNOWN
                               : mw_min(failure->size, (uint64_t)INT64_MAX);
    oom->in_use_bytes = fill->taken_bytes;
    oom->held_bytes = mw_max(fill->held_bytes, fill->taken_bytes);
    if (fill->device.total_bytes) {
        oom->device_bytes = fill->device.total_bytes;
        oom->device_free_bytes = fill->device.free_bytes;
        oom->counted_bytes = mw_max(fill->device.counted_bytes, oom->held_bytes);
    }
    set_pool_limit(fill, host, oom);
    return oom;
}

static struct mw_oom *read_failure(struct mw_image *image, const struct mw_ledger_failure *failure,
                                   const struct mw_buffer *pieces)
{
    const struct mw_ledger_site *site = mw_image_site(image, failure->site);
    const struct mw_ledger_pool *pool = site && site->domain < image->process->domains.count
                                            ? mw_ledger_pool_of(&image->ledger, site->domain)
                                            : NULL;
    struct mw_oom *oom =
        !pool || failure->host_refused ? host_figures(failure, &image->ledger.header) : NULL;
    /* Where the host has run out, a pool is the matter only if it holds most of that. */
    if (pool && (!oom || (pool->kind != MW_POOL_TENSORS &&
                          mw_max(failure->fill.held_bytes, failure->fill.taken_bytes) >=
                              oom->in_use_bytes / 2))) {
        struct mw_oom *host = oom;
        oom = pool_figures(failure, pool->kind, host);
        oom->memory = image->process->domains.items[pool->domain].name;
        mw_oom_destroy(host);
    } else {
        add_host_holders(image, failure, oom);
    }
    if (pool)
        mw_oom_read_pieces(image, pool, pieces, oom);
    oom->recovered = failure->was_retried;
    oom->time = mw_image_time(image, failure->time);
    oom->stack = mw_image_stack(image, failure->site);
    oom->limit_name = mw_intern(image->stacks, oom->limit_name);
    return oom;
}

void mw_read_failures(struct mw_image *image)
{
    const struct mw_ledger *ledger = &image->ledger;
    if (!ledger->failures || !ledger->failures->count)
        return;
    struct mw_oom *latest = read_failure(image, &ledger->failures->latest, &ledger->latest_pieces);
    struct mw_oom *first =
        ledger->failures->count > 1
            ? read_failure(image, &ledger->failures->first, &ledger->first_pieces)
            : NULL;
    if (first && latest->recovered && !first->recovered) { /* as when an error handler allocates */
        mw_oom_destroy(latest);
        latest = first;
        first = NULL;
    }
    latest->times = ledger->failures->count;
    image->process->oom = latest;
    image->process->first_oom = first;
}
