/* The patterns that show a stray write: a red zone after each block, and poison in a freed one.
 *
 * A block starts where the allocator's own does, so one that crosses to the allocator directly does
 * no harm. Before it lies the allocator's header, and for glibc that serves as a red zone too. */
#pragma once

#include <string.h>

#include "arch/arch.h"

/* The function that allocated a block. */
enum mw_allocator {
    MW_BY_MALLOC,
    MW_BY_CALLOC,
    MW_BY_REALLOC,
    MW_BY_MEMALIGN,
    MW_BY_POSIX_MEMALIGN,
    MW_BY_ALIGNED_ALLOC,
    MW_BY_VALLOC,
    MW_BY_UNKNOWN,
    MW_BY_NEW,
    MW_BY_NEW_NOTHROW,
    MW_BY_NEW_ALIGNED,
    MW_BY_NEW_ALIGNED_NOTHROW,
    MW_BY_NEW_ARRAY,
    MW_BY_NEW_ARRAY_NOTHROW,
    MW_BY_NEW_ARRAY_ALIGNED,
    MW_BY_NEW_ARRAY_ALIGNED_NOTHROW,
    MW_ALLOCATOR_COUNT,
};

/* As a pointer the poison leads nowhere. As a float or a double it is tiny, so adding to it shows.
 */
enum { MW_POISON = 0x1d, MW_MOST_POISON = 1 << 20, MW_LARGEST_ZONE = 64 };

#define MW_POISON_WORD (UINT64_MAX / 0xff * MW_POISON)

/* Unlike any pointer, text or small integer, and as tiny as the poison. Its top byte also holds the
 * enum mw_allocator. */
#define MW_ZONE_PATTERN UINT64_C(0x90e9d3c7b1a99d89)

MW_INLINE size_t mw_zone_size(size_t size)
{
    return size < 64 ? 16 : size < 512 ? 32 : MW_LARGEST_ZONE;
}

/* In whole words, which the red zone has room for. */
MW_INLINE size_t mw_poisoned_size(size_t size)
{
    return mw_min((size + mw_zone_size(size)) / 16 * 16, MW_MOST_POISON);
}

MW_INLINE uint64_t mw_word_at(const void *place)
{
    uint64_t word;
    __builtin_memcpy(&word, place, sizeof word);
    return word;
}

/* The header, the red zone, and what lies between unless that is much. */
MW_INLINE void mw_prefetch_block(uintptr_t start, size_t size)
{
    enum { LINE = 64, MOST = 8 * LINE };
    for (size_t at = 0; at < mw_min(size, MOST) + LINE; at += LINE)
        __builtin_prefetch((const char *)start - 8 + at, 1);
    __builtin_prefetch((const char *)start + size + mw_zone_size(size), 1);
}

/* The position of the first byte that is not that of the repeated word, or `size`. */
MW_INLINE size_t mw_first_change(const char *bytes, size_t size, uint64_t word)
{
    size_t at = 0;
    while (at + 32 <= size &&
           !((mw_word_at(bytes + at) ^ word) | (mw_word_at(bytes + at + 8) ^ word) |
             (mw_word_at(bytes + at + 16) ^ word) | (mw_word_at(bytes + at + 24) ^ word)))
        at += 32;
    while (at + sizeof word <= size && mw_word_at(bytes + at) == word)
        at += sizeof word;
    while (at < size && (uint8_t)bytes[at] == (uint8_t)(word >> at % 8 * 8))
        at++;
    return at;
}

/* A page that was never written reads as zeros without becoming resident. So the checker leaves
 * such pages as they are, in a block that is large enough to have some. */
enum { MW_LEAST_SPARSE = 3 * MW_SMALLEST_PAGE };

/* The size of the block's piece that starts at `at` and ends with its page. */
MW_INLINE size_t mw_piece_size(const char *block, size_t at, size_t size)
{
    return mw_min(size - at, MW_SMALLEST_PAGE - (uintptr_t)(block + at) % MW_SMALLEST_PAGE);
}

MW_INLINE bool mw_is_blank_page(const char *block, size_t at, size_t piece)
{
    return at && piece == MW_SMALLEST_PAGE && mw_first_change(block + at, piece, 0) == piece;
}

/* Like memset, except for blank pages. */
MW_INLINE void mw_fill_written(char *block, int byte, size_t size)
{
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = size < MW_LEAST_SPARSE ? size : mw_piece_size(block, at, size);
        if (size < MW_LEAST_SPARSE || !mw_is_blank_page(block, at, piece))
            memset(block + at, byte, piece);
    }
}

/* `size` is a multiple of 8. */
MW_INLINE void mw_zone_fill(char *zone, size_t size, enum mw_allocator allocator)
{
    const uint64_t word = MW_ZONE_PATTERN | (uint64_t)allocator << 56;
    for (size_t at = 0; at < size; at += sizeof word)
        __builtin_memcpy(zone + at, &word, sizeof word);
}

MW_INLINE enum mw_allocator mw_zone_allocator(const char *zone, size_t size)
{
    const uint64_t mark = mw_word_at(zone + size - 8) ^ MW_ZONE_PATTERN;
    return mark << 8 || mark >> 56 >= MW_ALLOCATOR_COUNT ? MW_BY_UNKNOWN
                                                         : (enum mw_allocator)(mark >> 56);
}
