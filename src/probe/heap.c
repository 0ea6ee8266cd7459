#include "probe/heap.h"

#include "probe/lock.h"
#include "probe/tally.h"
#include "probe/thread.h"

/* A thread that makes fewer calls than this is not worth a tally. */
enum { CALLS_BEFORE_TALLY = 512 };

/* With link-time optimisation, the common path through blocks, tally and domain becomes one
 * function. What is rare there is marked MW_NOINLINE. */
#define FLAT __attribute__((flatten, noinline))

static void apply(uint32_t site, uint64_t size, struct mw_change change)
{
    if (mw_local.tally && mw_likely(size < MW_SLACK)) {
        mw_tally_apply(mw_local.tally, site, change);
        return;
    }
    mw_domain_apply(&mw_heap, site, change);
    if (!mw_single_threaded() && !mw_local.tally &&
        mw_unlikely(++mw_local.shared_calls == CALLS_BEFORE_TALLY))
        mw_thread_borrow_tally();
}

FLAT void mw_heap_subtract(struct mw_block block)
{
    if (mw_likely(block.found))
        apply(block.site, block.size, mw_release(block.size));
}

FLAT void mw_heap_forget(void *address)
{
    struct mw_block block = mw_blocks_take((uintptr_t)address);
    if (mw_likely(block.found))
        apply(block.site, block.size, mw_release(block.size));
}

FLAT void mw_heap_record(struct mw_heap_call call, void *block, size_t size)
{
    uint64_t known = mw_index_get(&mw_site_index, call.key);
    uint32_t site =
        mw_likely(known) ? (uint32_t)known - 1 : mw_site_of_caller(&mw_heap, call.origin);
    if (mw_unlikely(!block)) {
        if (size)
            mw_domain_note_failure(&mw_heap, site, size);
        return;
    }
    if (mw_local.tally)
        __builtin_prefetch(mw_tally_delta(mw_local.tally, site), 1);
    struct mw_block stale = mw_blocks_put((uintptr_t)block, size, site);
    if (mw_unlikely(stale.found))
        mw_heap_subtract(stale);
    apply(site, size, mw_allocation(size));
}
