/* Copies whose two sides must not overlap. Each is then made as memmove would make it. A copy onto
 * itself is let pass, since compilers make one of an assignment. */
#include "probe/check/lookup.h"
#include "probe/check/state.h"
#include "probe/core/stacks.h"
#include "probe/start.h"

__attribute__((noreturn)) void __chk_fail(void);

static MW_NOINLINE void note_overlap(const char *function, const char *to, size_t size,
                                     const struct mw_origin *origin)
{
    if (!mw_hook_enter_if_recording())
        return;
    struct mw_known_block block;
    if (!mw_lookup_live((uintptr_t)to, &block))
        block = (struct mw_known_block){.place = MW_ELSEWHERE};
    mw_misuse_note(MW_OVERLAP, function, mw_site_of_caller(&mw_heap, origin), (uintptr_t)to, size,
                   &block);
    mw_hook_leave();
}

MW_INLINE void check(const char *function, const char *to, size_t written, const void *from,
                     size_t read, const struct mw_origin *origin)
{
    const uintptr_t distance = (uintptr_t)to - (uintptr_t)from;
    if (mw_unlikely((distance < read || -distance < written) && distance))
        note_overlap(function, to, written, origin);
}

/* Returns the end of the copy. */
MW_INLINE char *copy(const char *function, void *to, const void *from, size_t size, size_t room,
                     const struct mw_origin *origin)
{
    if (mw_unlikely(room < size))
        __chk_fail();
    check(function, to, size, from, size, origin);
    return (char *)memmove(to, from, size) + size;
}

MW_INLINE char *copy_padded(const char *function, char *to, const char *from, size_t size,
                            size_t room, const struct mw_origin *origin)
{
    if (mw_unlikely(room < size))
        __chk_fail();
    const size_t length = strnlen(from, size);
    check(function, to, size, from, mw_min(length + 1, size), origin);
    return memset((char *)memmove(to, from, length) + length, 0, size - length);
}

MW_INLINE void append(const char *function, char *to, const char *from, size_t most, size_t room,
                      const struct mw_origin *origin)
{
    const size_t used = strlen(to);
    const size_t length = strnlen(from, most);
    if (mw_unlikely(room <= used + length))
        __chk_fail();
    check(function, to + used, length + 1, from, length + (length < most), origin);
    ((char *)memmove(to + used, from, length))[length] = '\0';
}

/* A function and its fortified form. The compiler must not take them for the ones that it knows. */
#define DEFINE(type, name, parameters, ...)                                                        \
    MW_EXPORT type mw_##name parameters __asm__(#name);                                            \
    MW_EXPORT type mw_##name##_chk(MW_UNBRACKET parameters,                                        \
                                   size_t room) __asm__("__" #name "_chk");                        \
    MW_HOOK_ROW(mw_##name, #name);                                                                 \
    MW_HOOK_ROW(mw_##name##_chk, "__" #name "_chk");                                               \
    type mw_##name parameters                                                                      \
    {                                                                                              \
        const char *const function = #name;                                                        \
        const size_t room = SIZE_MAX;                                                              \
        return (__VA_ARGS__);                                                                      \
    }                                                                                              \
    type mw_##name##_chk(MW_UNBRACKET parameters, size_t room)                                     \
    {                                                                                              \
        const char *const function = "__" #name "_chk";                                            \
        return (__VA_ARGS__);                                                                      \
    }

/* clang-format off */
DEFINE(void *, memcpy, (void *to, const void *from, size_t size), copy(function, to, from, size, room, MW_ORIGIN), to)
DEFINE(void *, mempcpy, (void *to, const void *from, size_t size), copy(function, to, from, size, room, MW_ORIGIN))
DEFINE(char *, strcpy, (char *to, const char *from), copy(function, to, from, strlen(from) + 1, room, MW_ORIGIN), to)
DEFINE(char *, stpcpy, (char *to, const char *from), copy(function, to, from, strlen(from) + 1, room, MW_ORIGIN) - 1)
DEFINE(char *, strncpy, (char *to, const char *from, size_t size), copy_padded(function, to, from, size, room, MW_ORIGIN), to)
DEFINE(char *, stpncpy, (char *to, const char *from, size_t size), copy_padded(function, to, from, size, room, MW_ORIGIN))
DEFINE(char *, strcat, (char *to, const char *from), append(function, to, from, SIZE_MAX, room, MW_ORIGIN), to)
DEFINE(char *, strncat, (char *to, const char *from, size_t most),
       append(function, to, from, most, room, MW_ORIGIN), to)
/* clang-format on */
