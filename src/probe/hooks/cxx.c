/* C++'s operator new and delete. They need hooks, since jemalloc's, for one, never call malloc.
 *
 * If the operators are the C++ runtime's or the allocator's, the hooks just call malloc and free.
 * Only a failed request goes on to the real operator, which runs the new-handler and throws. If the
 * program has replaced any operator, all calls are passed on, and their mallocs are recorded. */

#include "probe/check/heap.h"
#include "probe/heap/heap.h"
#include "probe/unwind/modules.h"

typedef const struct nothrow *nothrow;

/* X(mangled name, parameters, arguments, alignment, enum mw_allocator) */
#define NEW_OPERATORS(X, form, by)                                                                 \
    X(_Zn##form##m, (size_t size), (size), 0, by)                                                  \
    X(_Zn##form##mRKSt9nothrow_t, (size_t size, nothrow tag), (size, tag), 0, by##_NOTHROW)        \
    X(_Zn##form##mSt11align_val_t, (size_t size, size_t align), (size, align), align,              \
      by##_ALIGNED)                                                                                \
    X(_Zn##form##mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, nothrow tag),         \
      (size, align, tag), align, by##_ALIGNED_NOTHROW)

/* X(mangled name, parameters, arguments) */
#define DELETE_OPERATORS(X, form)                                                                  \
    X(_Zd##form##Pv, (void *block), (block))                                                       \
    X(_Zd##form##Pvm, (void *block, size_t size), (block, size))                                   \
    X(_Zd##form##PvRKSt9nothrow_t, (void *block, nothrow tag), (block, tag))                       \
    X(_Zd##form##PvSt11align_val_t, (void *block, size_t align), (block, align))                   \
    X(_Zd##form##PvmSt11align_val_t, (void *block, size_t size, size_t align),                     \
      (block, size, align))                                                                        \
    X(_Zd##form##PvSt11align_val_tRKSt9nothrow_t, (void *block, size_t align, nothrow tag),        \
      (block, align, tag))

/* A C program gets its C++ runtime late, with a plugin. */
static MW_NOINLINE void *find_real(const struct mw_hook *row)
{
    return *row->real ?: mw_modules_next_symbol(row->name);
}

static MW_NOINLINE void *find_replacement(const struct mw_hook *row)
{
    mw_probe_init();
    return mw_real.has_plain_operators ? NULL : (*row->real = find_real(row));
}

#ifdef MW_CHECKING

#define NEW(allocator, size, alignment)                                                            \
    mw_checked_allocate((struct mw_request){size, alignment, allocator, true}, MW_ORIGIN)
#define DELETE(name, block) mw_checked_free(block, name, MW_ORIGIN)

#else

#define NEW(allocator, size, alignment) recorded_new(size, alignment, MW_ORIGIN)
#define DELETE(name, block) mw_heap_free(block, NULL)

MW_INLINE void *allocate(size_t size, size_t alignment)
{
    if (!alignment)
        return mw_real.malloc(size ?: 1);
    void *block;
    int failure = mw_real.posix_memalign(&block, mw_max(alignment, sizeof block), size ?: 1);
    return failure ? NULL : block;
}

MW_INLINE void *recorded_new(size_t size, size_t alignment, struct mw_origin origin)
{
    if (!mw_hook_enter())
        return allocate(size, alignment);
    const struct mw_heap_call call = mw_heap_begin_for(size, origin);
    void *block = allocate(size, alignment);
    /* After a failure the real operator tries again, and that is the one recorded. */
    mw_heap_finish(call, block, block ? size : 0);
    return block;
}

#endif

/* The operator to pass the call on to, or NULL if the hook is to serve it. */
MW_INLINE void *passed_on_to(const struct mw_hook *row)
{
    return mw_likely(mw_real.has_plain_operators) ? NULL : *row->real ?: find_replacement(row);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists cannot be bracketed again */
#define DEFINE_NEW(name, parameters, arguments, alignment, allocator)                              \
    MW_EXPORT void *name parameters;                                                               \
    MW_HOOK(name);                                                                                 \
    void *name parameters                                                                          \
    {                                                                                              \
        __typeof__(name) *next = passed_on_to(&row_##name);                                        \
        void *block = next ? NULL : NEW(allocator, size, alignment);                               \
        if (mw_unlikely(!block) && (next || (next = find_real(&row_##name))))                      \
            return next arguments;                                                                 \
        return block;                                                                              \
    }

#define DEFINE_DELETE(name, parameters, arguments)                                                 \
    MW_EXPORT void name parameters;                                                                \
    MW_HOOK(name);                                                                                 \
    void name parameters                                                                           \
    {                                                                                              \
        __typeof__(name) *next = passed_on_to(&row_##name);                                        \
        if (next)                                                                                  \
            next arguments;                                                                        \
        else                                                                                       \
            DELETE(#name, block);                                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

NEW_OPERATORS(DEFINE_NEW, w, MW_BY_NEW)
NEW_OPERATORS(DEFINE_NEW, a, MW_BY_NEW_ARRAY)
DELETE_OPERATORS(DEFINE_DELETE, l)
DELETE_OPERATORS(DEFINE_DELETE, a)
