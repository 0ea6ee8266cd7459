/* The malloc family. A hook enters the probe, makes the real call, and records the result. */
#include <errno.h>

#include "probe/heap/heap.h"

/* `is_failure` says whether NULL would mean a lack of memory. */
#define RECORDED_IF(real_call, size, is_failure)                                                   \
    ({                                                                                             \
        void *block;                                                                               \
        if (mw_hook_enter()) {                                                                     \
            const struct mw_heap_call call = mw_heap_begin_for(size, MW_ORIGIN);                   \
            block = mw_real.real_call;                                                             \
            mw_heap_finish(call, block, block || (is_failure) ? (size) : 0);                       \
        } else {                                                                                   \
            block = mw_real.real_call;                                                             \
        }                                                                                          \
        block;                                                                                     \
    })

#define RECORDED(real_call, size) RECORDED_IF(real_call, size, true)

/* These two are tail-called, so a stack walk starts from them as it would from malloc. */
static MW_NOINLINE void *recorded_malloc(size_t size)
{
    return RECORDED(malloc(size), size);
}

static MW_NOINLINE void *failed_malloc(size_t size)
{
    mw_heap_finish((struct mw_heap_call){MW_ORIGIN, MW_NOT_SAMPLED}, NULL, size);
    return NULL;
}

/* A block that sampling passes over need not pay for a frame. */
MW_EXPORT void *malloc(size_t size)
{
    if (!mw_sample_skips_at_once(size))
        return recorded_malloc(size);
    mw_hook_switch(MW_IN_ALLOCATOR);
    void *block = mw_real.malloc(size);
    if (mw_unlikely(!block))
        return failed_malloc(size);
    mw_hook_leave();
    return block;
}

__typeof__(mw_malloc_hook) mw_malloc_hook __attribute__((alias("malloc")));

MW_EXPORT void *calloc(size_t count, size_t size)
{
    return RECORDED(calloc(count, size), mw_array_size(count, size));
}

MW_EXPORT void *valloc(size_t size)
{
    return RECORDED(valloc(size), size);
}

MW_EXPORT void *pvalloc(size_t size)
{
    return RECORDED(pvalloc(size), size);
}

MW_EXPORT void *memalign(size_t alignment, size_t size)
{
    return RECORDED_IF(memalign(alignment, size), size, mw_is_alignment(alignment));
}

MW_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return RECORDED_IF(aligned_alloc(alignment, size), size, mw_is_alignment(alignment));
}

MW_EXPORT int posix_memalign(void **ret, size_t alignment, size_t size)
{
    if (!mw_hook_enter())
        return mw_real.posix_memalign(ret, alignment, size);
    const struct mw_heap_call call = mw_heap_begin_for(size, MW_ORIGIN);
    int failure = mw_real.posix_memalign(ret, alignment, size);
    mw_heap_finish(call, failure ? NULL : *ret, failure == EINVAL ? 0 : size);
    return failure;
}

/* The new block is charged to this call in full, and the two are never counted together. */
MW_INLINE void *reallocate(void *old, size_t size, struct mw_origin origin)
{
    if (!mw_hook_enter())
        return mw_real.realloc(old, size);
    struct mw_block was = old && mw_heap_may_know(old) ? mw_heap_take(old) : (struct mw_block){0};
    const struct mw_heap_call call = mw_heap_begin_for(size, origin);
    void *block = mw_real.realloc(old, size);
    mw_hook_switch(MW_IN_PROBE);
    if (was.found && (block || !size))
        mw_heap_subtract(was);
    else if (was.found)
        mw_heap_put(old, was.size, was.site);
    if (was.found && block && call.key != MW_NOT_SAMPLED) {
        const uint32_t site = mw_heap_site(call, size);
        mw_heap_record_at(site, block, size, mw_is_same_site(site, was.site));
        mw_hook_leave();
    } else {
        mw_heap_finish(call, block, size);
    }
    return block;
}

MW_EXPORT void *realloc(void *block, size_t size)
{
    return reallocate(block, size, MW_ORIGIN);
}

MW_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    if (mw_real.program_defines_malloc) { /* as glibc's would, go through the program's realloc */
        void *(*volatile programs_realloc)(void *, size_t) = realloc;
        return programs_realloc(block, mw_array_size(count, size));
    }
    return reallocate(block, mw_array_size(count, size), MW_ORIGIN);
}

MW_EXPORT void free(void *block)
{
    mw_heap_free(block, __builtin_return_address(0));
}

MW_ALLOCATOR_HOOK(malloc);
MW_ALLOCATOR_HOOK(calloc);
MW_ALLOCATOR_HOOK(realloc);
MW_ALLOCATOR_HOOK(free);
MW_ALLOCATOR_HOOK(posix_memalign);
MW_ALLOCATOR_HOOK(aligned_alloc);
MW_ALLOCATOR_HOOK(memalign);
MW_ALLOCATOR_HOOK(valloc);
MW_ALLOCATOR_HOOK(pvalloc);
MW_HOOK_ROW(reallocarray, "reallocarray");
