/* Records heap calls, for the C and the C++ hooks. Everything is inlined into the hook, so that
 * the origin's frame is the hook's own and is still there during the walk. */
#pragma once

#include "probe/blocks.h"
#include "probe/lock.h"
#include "probe/real.h"
#include "probe/tally.h"
#include "probe/thread.h"
#include "probe/unwind/rules.h"
#include "probe/unwind/walk.h"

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

/* An allocation call under way. */
struct mw_heap_call {
    const struct mw_origin *origin;
    uint64_t key; /* of its site, or 0 if that is still to be found */
};

/* Walks first, so that the site's entry is fetched while the allocator works. */
MW_INLINE struct mw_heap_call mw_heap_begin(const struct mw_origin *origin)
{
    struct mw_heap_call call = {origin, 0};
    if (mw_likely(mw_local.walker)) {
        call.key = mw_site_key(mw_walk(mw_local.walker, origin), mw_heap.salt);
        mw_index_prefetch(&mw_site_index, call.key);
    }
    mw_hook_switch(MW_IN_ALLOCATOR);
    return call;
}

/* Ends a hook that asked the allocator for `size` bytes and got `block`, or NULL. */
MW_INLINE void mw_heap_finish(struct mw_heap_call call, void *block, size_t size)
{
    mw_hook_switch(MW_IN_PROBE);
    uint64_t known = mw_index_get(&mw_site_index, call.key);
    uint32_t site = mw_likely(known) ? (uint32_t)known - 1 : mw_site_of_caller(&mw_heap, call.origin);
    if (mw_local.tally)
        __builtin_prefetch(mw_tally_delta(mw_local.tally, site), 1);
    if (mw_likely(block)) {
        struct mw_block stale = mw_blocks_put((uintptr_t)block, size, site);
        if (mw_unlikely(stale.found))
            mw_domain_apply(&mw_heap, stale.site, mw_release(stale.size));
        mw_heap_apply(site, size, mw_allocation(size));
    } else if (size) {
        mw_domain_note_failure(&mw_heap, site, size);
    }
    mw_hook_leave();
}

/* The block is forgotten first: once it is free, another thread may get the same address. */
MW_INLINE void mw_heap_free(void *block, const void *caller)
{
    if (!block)
        return;
    __builtin_prefetch((char *)block - sizeof(size_t)); /* the allocator is about to want it */
    if (!mw_hook_enter()) {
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
