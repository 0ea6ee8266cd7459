#include "probe/libraries/call.h"

#include <errno.h>

#include "probe/check/heap.h"
#include "probe/core/failure.h"
#include "probe/heap/heap.h"

/* `check` takes every aligned address in the tables for a block with red zones. */
static void *key_of(uintptr_t block)
{
    return (void *)(block | MW_IS_CHECKING);
}

/* A function that may throw has run as the program's own code, so its malloc has been recorded. */
static bool came_from_malloc(uintptr_t block)
{
    const struct mw_block known = mw_blocks_take(block);
    if (known.found)
        mw_blocks_put(block, known.size, known.site);
    return known.found && mw_heap_number_of(known.site) == MW_MALLOCS_HEAP;
}

static void record(const struct mw_library_function *function, uintptr_t block, size_t size,
                   struct mw_block replaced, struct mw_origin origin)
{
    if (block && ((mw_sampling.interval && !mw_sample_takes(size)) ||
                  (function->signature.may_throw && came_from_malloc(block))))
        return;
    struct mw_domain *domain =
        mw_library_domain(function->heap) ?: mw_library_domain_create(function->heap);
    if (!domain)
        return;
    const size_t size_to_judge = block ? size : SIZE_MAX; /* a failure gets its full stack */
    const uint32_t site =
        mw_site_in(domain, origin, mw_key_of_caller(domain, origin, size_to_judge), size_to_judge);
    const uint32_t tagged = site | (uint32_t)function->heap << MW_SITE_BITS;
    if (block)
        mw_heap_record_at(tagged, key_of(block), size,
                          replaced.found && mw_is_same_site(replaced.site, tagged));
    else
        mw_failure_note(domain, site, size);
}

static uintptr_t call_real(const struct mw_library_function *function, const uintptr_t *arguments)
{
    typedef uintptr_t any_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
    return ((any_function *)function->real)(arguments[0], arguments[1], arguments[2], arguments[3],
                                            arguments[4]);
}

MW_NOINLINE uintptr_t mw_library_call(const struct mw_library_function *function,
                                      const uintptr_t arguments[static MW_MOST_ARGUMENTS],
                                      struct mw_origin origin)
{
    if (!mw_hook_enter())
        return call_real(function, arguments);
    const struct mw_signature signature = function->signature;
    const uint32_t image = mw_local.image;
    const uintptr_t old = signature.old ? arguments[signature.old - 1] : 0;
    /* It is forgotten first: once it is free, another thread may get the same address. */
    const struct mw_block was =
        old && mw_heap_may_know(key_of(old)) ? mw_heap_take(key_of(old)) : (struct mw_block){0};
    mw_heap_subtract(was);
    const bool has_red_zone =
        MW_IS_CHECKING && old && !was.found && function->is_of_malloc && mw_check_forget(old);
    if (has_red_zone && !signature.size) { /* so the size that the program gives is too small */
        mw_hook_switch(MW_IN_ALLOCATOR);
        mw_real.free((void *)old);
        mw_hook_leave();
        return 0;
    }

    /* An exception would not come back here to change the mode. */
    mw_hook_switch(signature.may_throw ? MW_IN_PROGRAM : MW_IN_ALLOCATOR);
    mw_local.is_in_library = true;
    const uintptr_t result = call_real(function, arguments);
    mw_local.is_in_library = false;
    mw_hook_leave();
    if (!signature.size || image != mw_peek(mw_gate.image) || !mw_hook_enter())
        return result;

    size_t size = arguments[signature.size - 1];
    size = signature.count ? mw_array_size(arguments[signature.count - 1], size) : size;
    const uintptr_t block = !signature.result ? result
                            : (int)result     ? 0
                                              : *(const uintptr_t *)arguments[signature.result - 1];
    const bool has_failed = !block && size && (!signature.result || (int)result == ENOMEM);
    if (has_failed && was.found)
        mw_heap_restore(key_of(old), was.size, was.site);
    if (MW_IS_CHECKING && block && !old && !signature.may_throw)
        mw_check_clear(block, size);
    if (block || has_failed)
        record(function, block, size, was, origin);
    mw_hook_leave();
    return result;
}
