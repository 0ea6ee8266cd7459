/* Records heap calls, for the C and the C++ hooks. Everything is inlined into the hook, so that
 * the origin's frame is the hook's own and is still there during the walk. */
#pragma once

#include "probe/blocks.h"
#include "probe/lock.h"
#include "probe/real.h"
#include "probe/tally.h"
#include "probe/thread.h"
#include "probe/unwind/rules.h"

/* A thread that makes fewer calls than this is not worth a tally. */
enum { MW_CALLS_BEFORE_TALLY = 512 };

MW_INLINE void mw_heap_apply(uint32_t site, uint64_t size, struct mw_change change)
{
    if (mw_local.tally && mw_likely(size < MW_SLACK)) {
        mw_tally_apply(mw_local.tally, site, change);
        return;
    }
    mw_domain_apply(&mw_heap, site, change);
    if (!mw_single_threaded() && !mw_local.tally &&
        mw_unlikely(++mw_local.shared_calls == MW_CALLS_BEFORE_TALLY))
        mw_thread_borrow_tally();
}

MW_INLINE void mw_heap_subtract(struct mw_block block)
{
    if (mw_likely(block.found))
        mw_heap_apply(block.site, block.size, mw_release(block.size));
}

/* Ends a hook that asked the allocator for `size` bytes and got `block`, or NULL. */
MW_INLINE void *mw_heap_finish(void *block, size_t size, const struct mw_origin *origin)
{
    mw_hook_switch(MW_IN_PROBE);
    uint32_t site = mw_site_of_caller(&mw_heap, origin);
    if (mw_likely(block)) {
        struct mw_block stale = mw_blocks_put((uintptr_t)block, size, site);
        if (mw_unlikely(stale.found))
            mw_domain_apply(&mw_heap, stale.site, mw_release(stale.size));
        mw_heap_apply(site, size, mw_allocation(size));
    } else if (size) {
        mw_domain_note_failure(&mw_heap, site, size);
    }
    mw_hook_leave();
    return block;
}

/* The block is forgotten first: once it is free, another thread may get the same address. */
MW_INLINE void mw_heap_free(void *block, const void *caller)
{
    if (!block)
        return;
    if (!mw_hook_enter(MW_IN_PROBE)) {
        mw_real.free(block);
        return;
    }
    if (mw_unlikely((uintptr_t)caller - mw_real.loader_start < mw_real.loader_size))
        mw_rules_loader_frees(block);
    mw_heap_subtract(mw_blocks_take((uintptr_t)block));
    mw_hook_switch(MW_IN_ALLOCATOR);
    mw_real.free(block);
    mw_hook_leave();
}
