/* Allocation for the command. Running out of memory prints one line and exits with status 2, so
 * callers do not check. That leaves no half-written file, since files are replaced whole. */
#pragma once

#include <stdlib.h>

#include "base/compiler.h"

__attribute__((noreturn)) void mw_out_of_memory(void);

/* Sets a handler to run before that exit, in the thread that ran out. It may exit itself. */
void mw_on_out_of_memory(void (*handler)(void *), void *context);

/* For work that memwhy can do without. If memory runs out, `run` is abandoned where it is, and the
 * result is false. What only its locals point to is then lost. */
MW_MUST_CHECK bool mw_attempt(void (*run)(void *), void *context);

/* Returns its argument, or exits as above if it is NULL. For results of library allocations. */
__attribute__((returns_nonnull)) void *mw_must_have(void *allocated);

__attribute__((returns_nonnull)) void *mw_zalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) char *mw_format(const char *format, ...) MW_PRINTF(1, 2);

static inline void mw_free_at(void *pointer)
{
    free(*(void **)pointer);
}

/* Freed at the end of its scope. */
#define mw_autofree __attribute__((cleanup(mw_free_at)))

/* A growing array. Zeroed, it is empty. Pointers into it last until the next push. */
#define MW_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* A vector that is freed at the end of its scope. This relies on `items` being its first member. */
#define mw_autovec mw_autofree

__attribute__((returns_nonnull)) void *mw_grow(void *items, size_t *capacity, size_t needed,
                                               size_t item_size);

/* Returns a pointer to the new item. */
#define mw_vec_push(vec, ...)                                                                      \
    ({                                                                                             \
        __typeof__(vec) pushed_to = (vec);                                                         \
        __typeof__(*pushed_to->items) pushed = __VA_ARGS__;                                        \
        if (!pushed_to->items || pushed_to->count == pushed_to->capacity)                          \
            pushed_to->items = mw_grow(pushed_to->items, &pushed_to->capacity,                     \
                                       pushed_to->count + 1, sizeof pushed);                       \
        pushed_to->items[pushed_to->count] = pushed;                                               \
        &pushed_to->items[pushed_to->count++];                                                     \
    })

#define mw_vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define mw_vec_each(item, vec)                                                                     \
    for (__typeof__(*(vec)->items) *item = (vec)->items; /* NOLINT(bugprone-macro-parentheses) */  \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define mw_vec_sort(vec, compare)                                                                  \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define mw_vec_deinit(vec)                                                                         \
    (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
