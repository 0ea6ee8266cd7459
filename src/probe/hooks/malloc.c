/* The malloc family. A hook is: gate, real call, record. */
#include <errno.h>

#include "probe/heap.h"

#define RECORDED(call, size)                                                                       \
    (mw_hook_enter(MW_IN_ALLOCATOR) ? mw_heap_finish(mw_real.call, size, MW_ORIGIN) : mw_real.call)

static size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* A bad alignment is the caller's mistake, not a want of memory. */
static size_t size_if_aligned(const void *block, size_t alignment, size_t size)
{
    return block || (alignment && !(alignment & (alignment - 1))) ? size : 0;
}

MW_EXPORT void *malloc(size_t size)
{
    return RECORDED(malloc(size), size);
}

MW_EXPORT void *calloc(size_t count, size_t size)
{
    return RECORDED(calloc(count, size), product(count, size));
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
    if (!mw_hook_enter(MW_IN_ALLOCATOR))
        return mw_real.memalign(alignment, size);
    void *block = mw_real.memalign(alignment, size);
    return mw_heap_finish(block, size_if_aligned(block, alignment, size), MW_ORIGIN);
}

MW_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    if (!mw_hook_enter(MW_IN_ALLOCATOR))
        return mw_real.aligned_alloc(alignment, size);
    void *block = mw_real.aligned_alloc(alignment, size);
    return mw_heap_finish(block, size_if_aligned(block, alignment, size), MW_ORIGIN);
}

MW_EXPORT int posix_memalign(void **ret, size_t alignment, size_t size)
{
    if (!mw_hook_enter(MW_IN_ALLOCATOR))
        return mw_real.posix_memalign(ret, alignment, size);
    int failure = mw_real.posix_memalign(ret, alignment, size);
    mw_heap_finish(failure ? NULL : *ret, failure == EINVAL ? 0 : size, MW_ORIGIN);
    return failure;
}

/* The new block is charged to this call in full, and the two are never counted together. */
MW_INLINE void *reallocate(void *old, size_t size, const struct mw_origin *origin)
{
    if (!mw_hook_enter(MW_IN_PROBE))
        return mw_real.realloc(old, size);
    struct mw_block was = old ? mw_blocks_take((uintptr_t)old) : (struct mw_block){0};
    mw_hook_switch(MW_IN_ALLOCATOR);
    void *block = mw_real.realloc(old, size);
    mw_hook_switch(MW_IN_PROBE);
    if (block || !size)
        mw_heap_subtract(was);
    else if (was.found)
        mw_blocks_put((uintptr_t)old, was.size, was.site);
    return mw_heap_finish(block, size, origin);
}

MW_EXPORT void *realloc(void *block, size_t size)
{
    return reallocate(block, size, MW_ORIGIN);
}

MW_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    if (mw_real.program_defines_malloc) { /* as glibc's would, go through the program's realloc */
        void *(*volatile programs_realloc)(void *, size_t) = realloc;
        return programs_realloc(block, product(count, size));
    }
    return reallocate(block, product(count, size), MW_ORIGIN);
}

MW_EXPORT void free(void *block)
{
    mw_heap_free(block, __builtin_return_address(0));
}
