/* The malloc family, and the ways in which a program can get round it. */
#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "probe/check/heap.h"
#include "probe/check/state.h"
#include "probe/core/hook_table.h"
#include "probe/heap/heap.h"

/* dlopen uses its caller's search path. */
MW_JUMPING_HOOK(dlopen, mw_dlopen_route);
MW_HOOK_ROW(reallocarray, "reallocarray");

/* What a bad alignment means is the allocator's to say. */
static void *leave_to(void *(*const *function)(size_t, size_t), size_t alignment, size_t size)
{
    mw_probe_init();
    void *block = (*function)(alignment, size);
    if (block)
        mw_poke(mw_checker.heap_is_root, true);
    return block;
}

#define ALLOCATE(size, alignment, allocator)                                                       \
    mw_checked_allocate((struct mw_request){size, alignment, allocator}, MW_ORIGIN)

MW_EXPORT void *malloc(size_t size)
{
    return ALLOCATE(size, 0, MW_BY_MALLOC);
}

MW_EXPORT void *calloc(size_t count, size_t size)
{
    return ALLOCATE(mw_array_size(count, size), 0, MW_BY_CALLOC);
}

MW_EXPORT void *valloc(size_t size)
{
    return ALLOCATE(size, mw_page_size(), MW_BY_VALLOC);
}

MW_EXPORT void *pvalloc(size_t size)
{
    return ALLOCATE(mw_max(size, mw_round_up(size, mw_page_size())), mw_page_size(), MW_BY_VALLOC);
}

MW_EXPORT void *memalign(size_t alignment, size_t size)
{
    return mw_is_alignment(alignment) ? ALLOCATE(size, alignment, MW_BY_MEMALIGN)
                                      : leave_to(&mw_real.memalign, alignment, size);
}

MW_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return mw_is_alignment(alignment) ? ALLOCATE(size, alignment, MW_BY_ALIGNED_ALLOC)
                                      : leave_to(&mw_real.aligned_alloc, alignment, size);
}

MW_EXPORT int posix_memalign(void **ret, size_t alignment, size_t size)
{
    if (!mw_is_alignment(alignment) || alignment < sizeof *ret)
        return EINVAL;
    void *block = ALLOCATE(size, alignment, MW_BY_POSIX_MEMALIGN);
    if (block)
        *ret = block;
    return block ? 0 : ENOMEM;
}

MW_EXPORT void *realloc(void *block, size_t size)
{
    return mw_checked_reallocate(block, size, MW_ORIGIN);
}

MW_EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    void *(*volatile programs_realloc)(void *, size_t) = realloc;
    return mw_real.program_defines_malloc
               ? programs_realloc(block, mw_array_size(count, size))
               : mw_checked_reallocate(block, mw_array_size(count, size), MW_ORIGIN);
}

MW_EXPORT void free(void *block)
{
    mw_checked_free(block, "free", MW_ORIGIN);
}

MW_EXPORT size_t malloc_usable_size(void *block)
{
    return mw_checked_size(block);
}

void *mw_dlopen_route(const char *path, int flags);

__attribute__((used)) void *mw_dlopen_route(const char *path, int flags)
{
    mw_probe_init();
    if (path && flags & RTLD_DEEPBIND && mw_ledger_is_own()) {
        mw_poke(mw_checker.heap_is_root, true);
        mw_poke(mw_checker.has_bypass, true);
        mw_poke(mw_checker.ledger->has_bypass, true);
    }
    return (void *)real_dlopen;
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
MW_ALLOCATOR_HOOK(malloc_usable_size);
