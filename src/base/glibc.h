/* What is relied on of the layout of glibc's malloc. */
#pragma once

#include "base/compiler.h"

/* A flag in the word before a block, which says that it has a mapping to itself. */
enum { MW_IS_MMAPPED = 2 };

/* The alignment and the largest size of a heap of any arena but the first. */
#define MW_ARENA_ALIGNMENT (64 * MW_MIB)

/* The size of the chunk that holds a block in an arena. */
static inline uint64_t mw_chunk_size(uint64_t block_size)
{
    return mw_max(mw_round_up(block_size + 8, 16), 32);
}

/* The first words of such a heap: `heap_info` in glibc's arena.c. */
struct mw_heap_info {
    uint64_t arena; /* lies just after the heap_info of its first heap */
    uint64_t previous;
    uint64_t size;
    uint64_t writable_size;
};

static inline bool mw_is_heap_info(const struct mw_heap_info *info)
{
    return info->arena && info->arena % MW_ARENA_ALIGNMENT < 2 * sizeof *info + 64 &&
           info->previous % MW_ARENA_ALIGNMENT == 0 && info->size &&
           info->size <= info->writable_size && info->writable_size <= MW_ARENA_ALIGNMENT;
}
