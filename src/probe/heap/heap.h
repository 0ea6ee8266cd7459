/* Records heap calls, for the C and the C++ hooks. */
#pragma once

#include "probe/core/abridge.h"
#include "probe/core/real.h"
#include "probe/core/stacks.h"
#include "probe/heap/blocks.h"
#include "probe/heap/sample.h"
#include "probe/hooks/foreign.h"
#include "probe/python/stack.h"
#include "probe/start.h"
#include "probe/unwind/shortcut.h"

/* An allocation call under way. */
struct mw_heap_call {
    struct mw_origin origin;
    uint64_t key; /* of its site, or 0 if that is still to be found */
};

enum { MW_NOT_SAMPLED = 2 }; /* keys are odd */

void mw_heap_record(struct mw_heap_call call, void *block, size_t size);
/* `is_resize` is as in struct mw_change. */
void mw_heap_record_at(uint32_t site, void *block, size_t size, bool is_resize);
void mw_heap_subtract(struct mw_block block);

/* Our malloc, whatever the loader binds that name to. */
void *mw_malloc_hook(size_t size);

/* Undoes the taking and subtracting of a block. */
void mw_heap_restore(void *block, size_t size, uint32_t site);

/* Adds to the bytes that glibc has mapped directly, if this large block is such a one. */
void mw_heap_count_mapped(const void *address, int64_t bytes);

/* These two leave the counters as they are. The block must still be valid. */
struct mw_block mw_heap_take(void *address);
struct mw_block mw_heap_put(void *address, size_t size, uint32_t site);

MW_INLINE size_t mw_array_size(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* A request with a bad alignment is the caller's mistake, and is not counted as a failure. */
MW_INLINE bool mw_is_alignment(size_t alignment)
{
    return alignment && !(alignment & (alignment - 1));
}

/* The key of its site, or 0 if the thread has no walker yet. `size` is as for mw_site_in. */
MW_INLINE uint64_t mw_key_of_caller(const struct mw_domain *domain, struct mw_origin origin,
                                    size_t size)
{
    if (mw_unlikely(!mw_local.walker))
        return 0;
    if (mw_unlikely(mw_local.walker->burst.import_hash) && mw_abridge_again(mw_local.walker, size))
        return mw_site_key(mw_local.walker->burst.import_hash, domain->salt);
    const uint64_t native_hash = mw_stack_hash(mw_local.walker, origin);
    const uint64_t key =
        mw_site_key(native_hash + mw_python_stack_hash(mw_local.walker), domain->salt);
    mw_index_prefetch(&mw_site_index, key);
    return key;
}

/* Walks first, so that the site's entry is fetched while the allocator works. */
MW_INLINE struct mw_heap_call mw_heap_begin(size_t size, struct mw_origin origin)
{
    const struct mw_heap_call call = {origin, mw_key_of_caller(&mw_heap, origin, size)};
    mw_hook_switch(MW_IN_ALLOCATOR);
    return call;
}

/* The same, unless sampling passes over this request. */
MW_INLINE struct mw_heap_call mw_heap_begin_for(size_t size, struct mw_origin origin)
{
    if (!mw_sampling.interval || mw_unlikely(mw_sample_takes(size)))
        return mw_heap_begin(size, origin);
    mw_hook_switch(MW_IN_ALLOCATOR);
    return (struct mw_heap_call){origin, MW_NOT_SAMPLED};
}

MW_INLINE bool mw_heap_may_know(const void *block)
{
    return !mw_sampling.interval || mw_unlikely(mw_peek(*mw_sample_counter(block)));
}

MW_INLINE uint32_t mw_heap_site(struct mw_heap_call call, size_t size)
{
    return mw_site_in(&mw_heap, call.origin, call.key, size);
}

/* For the sites that blocks remember, which may be tagged, and twins of different phases. */
MW_INLINE bool mw_is_same_site(uint32_t one, uint32_t other)
{
    return mw_original_site(mw_untagged(one)) == mw_original_site(mw_untagged(other));
}

/* Ends a hook that asked the allocator for `size` bytes and got `block`, or NULL. */
MW_INLINE void mw_heap_finish(struct mw_heap_call call, void *block, size_t size)
{
    if (call.key != MW_NOT_SAMPLED || mw_unlikely(!block)) {
        call.key = block ? call.key : 0; /* a failure gets its full stack */
        mw_hook_switch(MW_IN_PROBE);
        mw_heap_record(call, block, size);
    }
    mw_hook_leave();
}

/* The block is forgotten first: once it is free, another thread may get the same address. */
void mw_heap_free_known(void *block, bool from_loader);

MW_INLINE void mw_heap_free(void *block, const void *caller)
{
    if (!block)
        return;
    const bool from_loader = (uintptr_t)caller - mw_real.loader_start < mw_real.loader_size;
    if (mw_heap_may_know(block) || mw_unlikely(from_loader))
        mw_heap_free_known(block, from_loader);
    else
        mw_real.free(block);
}
