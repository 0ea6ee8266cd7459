#include "recording/autopsy.h"

/* What glibc adds to a block on average, and the most that it asks for beyond a request. */
enum { BLOCK_OVERHEAD = 16, ARENA_STEP = 128 << 20 };

static uint64_t room_under(struct mw_ledger_limit limit)
{
    return mw_known(limit.most) && limit.most ? mw_rest(limit.most, limit.used) : MW_UNKNOWN;
}

struct mw_oom *mw_autopsy(const struct mw_ledger_failure *failure,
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
    oom->recovered = failure->was_retried;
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
                      (header->has_libc_malloc ? mw_rest(failure->break_bytes, in_arenas) : 0);
    oom->other_bytes = mw_rest(limit.used, oom->held_bytes);
    return oom;
}
