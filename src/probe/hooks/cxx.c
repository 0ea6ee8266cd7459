/* C++'s operator new and delete.
 *
 * Allocators such as jemalloc bring operators that never call malloc, so these need hooks of
 * their own. Where the operators are the C++ runtime's or the allocator's, they mean just malloc
 * and free, and the hooks call those. Only a failed request goes on to the real operator, which
 * runs the new-handler and throws, by then outside the gate.
 *
 * Where the program has replaced any of them, all are passed on untouched, and what they take
 * from malloc is recorded there. */
#include "probe/hooks/cxx.h"

#include "probe/check/heap.h"
#include "probe/heap.h"
#include "probe/linker.h"
#include "probe/unwind/modules.h"

typedef const struct nothrow *nothrow;

/* X(mangled name, parameters, arguments, alignment) */
#define NEW_OPERATORS(X, form)                                                                     \
    X(_Zn##form##m, (size_t size), (size), 0)                                                      \
    X(_Zn##form##mRKSt9nothrow_t, (size_t size, nothrow tag), (size, tag), 0)                      \
    X(_Zn##form##mSt11align_val_t, (size_t size, size_t align), (size, align), align)              \
    X(_Zn##form##mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, nothrow tag),         \
      (size, align, tag), align)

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

#define ALL_NEW(X) NEW_OPERATORS(X, w) NEW_OPERATORS(X, a)
#define ALL_DELETE(X) DELETE_OPERATORS(X, l) DELETE_OPERATORS(X, a)

#define AS_NUMBER(name, ...) OPERATOR##name,
#define AS_NAME(name, ...) #name,
enum { ALL_NEW(AS_NUMBER) ALL_DELETE(AS_NUMBER) OPERATOR_COUNT };
static const char *const names[OPERATOR_COUNT] = {ALL_NEW(AS_NAME) ALL_DELETE(AS_NAME)};

static enum { UNRESOLVED, AS_MALLOC, PASSED_ON } service;
static void *next_operators[OPERATOR_COUNT];

static bool is_replaced(const char *name)
{
    if (mw_linker_defined_in(mw_linker_first(), name))
        return true;
    const struct link_map *object = mw_linker_provider(mw_linker_self()->l_next, name);
    return object && !mw_linker_defined_in(object, "malloc") &&
           !mw_linker_defined_in(object, "_ZSt15get_new_handlerv");
}

void mw_cxx_resolve(void)
{
    bool replaced = mw_real.program_defines_malloc;
    for (int number = 0; number < OPERATOR_COUNT; number++) {
        next_operators[number] = mw_linker_next(names[number]);
        replaced = replaced || is_replaced(names[number]);
    }
    service = replaced ? PASSED_ON : AS_MALLOC;
}

/* A C program gets its C++ runtime late, with a plugin. */
static MW_NOINLINE void *find_next(int number)
{
    return next_operators[number] ?: mw_modules_next_symbol(names[number]);
}

static MW_NOINLINE void *replacement(int number)
{
    mw_probe_carrier();
    if (service == AS_MALLOC)
        return NULL;
    return next_operators[number] = find_next(number);
}

#ifdef MW_CHECKING

#define NEW(number, size, alignment)                                                               \
    mw_checked_allocate((struct mw_request){size, alignment, MW_BY_NEW + (number), true}, MW_ORIGIN)
#define DELETE(name, block) mw_checked_free(block, name, MW_ORIGIN)

#else

#define NEW(number, size, alignment) recorded_new(size, alignment, MW_ORIGIN)
#define DELETE(name, block) mw_heap_free(block, NULL)

MW_INLINE void *allocate(size_t size, size_t alignment)
{
    if (!alignment)
        return mw_real.malloc(size ?: 1);
    void *block;
    int failure = mw_real.posix_memalign(&block, mw_max(alignment, sizeof block), size ?: 1);
    return failure ? NULL : block;
}

MW_INLINE void *recorded_new(size_t size, size_t alignment, const struct mw_origin *origin)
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

MW_INLINE void *passed_on_to(int number)
{
    return mw_likely(service == AS_MALLOC)                  ? NULL
           : service == PASSED_ON && next_operators[number] ? next_operators[number]
                                                            : replacement(number);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): parameter lists cannot be bracketed again */
#define DEFINE_NEW(name, parameters, arguments, alignment)                                         \
    MW_EXPORT void *name parameters;                                                               \
    void *name parameters                                                                          \
    {                                                                                              \
        __typeof__(name) *next = passed_on_to(OPERATOR##name);                                     \
        void *block = next ? NULL : NEW(OPERATOR##name, size, alignment);                          \
        if (mw_unlikely(!block) && (next || (next = find_next(OPERATOR##name))))                   \
            return next arguments;                                                                 \
        return block;                                                                              \
    }

#define DEFINE_DELETE(name, parameters, arguments)                                                 \
    MW_EXPORT void name parameters;                                                                \
    void name parameters                                                                           \
    {                                                                                              \
        __typeof__(name) *next = passed_on_to(OPERATOR##name);                                     \
        if (next)                                                                                  \
            next arguments;                                                                        \
        else                                                                                       \
            DELETE(#name, block);                                                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

ALL_NEW(DEFINE_NEW)
ALL_DELETE(DEFINE_DELETE)
