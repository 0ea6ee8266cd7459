/* Copies, whose sides must not overlap and whose source must be live. Each is then made as memmove
 * would make it. A copy onto itself is let pass, since compilers make one of an assignment. */
#include "probe/check/lookup.h"
#include "probe/check/quarantine.h"
#include "probe/check/state.h"
#include "probe/core/stacks.h"
#include "probe/start.h"

__attribute__((noreturn)) void __chk_fail(void);

static MW_NOINLINE void note_overlap(const char *function, const char *to, size_t size,
                                     struct mw_origin origin)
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

/* A search of the quarantine is slow, and an image may have the poison's colour all over. */
static bool is_freed(uintptr_t address, struct mw_known_block *ret)
{
    enum { MOST_MISSES = 1000 };
    static uint32_t misses;
    if (mw_peek(misses) >= MOST_MISSES)
        return false;
    const bool is_found = mw_quarantine_find(address, ret) && !ret->is_gone;
    mw_poke(misses, mw_peek(misses) + !is_found);
    return is_found;
}

static MW_NOINLINE void check_source(const char *function, uintptr_t from, size_t size,
                                     struct mw_origin origin)
{
    if (mw_is_on_own_stack(from) || mw_checker.has_bypass || !mw_hook_enter_if_recording())
        return;
    struct mw_known_block block;
    if (mw_lookup_live(from, &block)
            ? from + size > block.start + block.size
            : *(const uint8_t *)from == MW_POISON && is_freed(from, &block))
        mw_misuse_note(MW_BAD_SOURCE, function, mw_site_of_caller(&mw_heap, origin),
                       block.place == MW_IN_LIVE_BLOCK ? block.start + block.size : from, size,
                       &block);
    mw_hook_leave();
}

/* Whether it starts with poison, or ends with what may be a red zone. */
MW_INLINE bool looks_wrong(const uint8_t *from, size_t size)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    if (size < 4)
        return false;
    const uint64_t matches = (MW_ZONE_PATTERN << 8 >> 8) ^ (from[size - 1] * (ones >> 8));
    const bool has_zone_byte = ((matches - ones) & ~matches & ones << 7) << 8;
    return has_zone_byte || from[size - 2] == (uint8_t)(MW_ZONE_PATTERN >> 48) ||
           (from[0] == MW_POISON && from[3] == MW_POISON);
}

MW_INLINE void check(const char *function, const char *to, size_t written, const void *from,
                     size_t read, struct mw_origin origin)
{
    const uintptr_t distance = (uintptr_t)to - (uintptr_t)from;
    if (mw_unlikely((distance < read || -distance < written) && distance))
        note_overlap(function, to, written, origin);
    if (mw_unlikely(looks_wrong(from, read)))
        check_source(function, (uintptr_t)from, read, origin);
}

/* Returns the end of the copy. */
MW_INLINE char *copy(const char *function, void *to, const void *from, size_t size, size_t room,
                     struct mw_origin origin)
{
    if (mw_unlikely(room < size))
        __chk_fail();
    check(function, to, size, from, size, origin);
    return (char *)memmove(to, from, size) + size;
}

MW_INLINE char *copy_padded(const char *function, char *to, const char *from, size_t size,
                            size_t room, struct mw_origin origin)
{
    if (mw_unlikely(room < size))
        __chk_fail();
    const size_t length = strnlen(from, size);
    check(function, to, size, from, mw_min(length + 1, size), origin);
    return memset((char *)memmove(to, from, length) + length, 0, size - length);
}

MW_INLINE void append(const char *function, char *to, const char *from, size_t most, size_t room,
                      struct mw_origin origin)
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
