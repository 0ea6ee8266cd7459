/* What is relied on of the layout of glibc's malloc and loader. */
#pragma once

#include <pthread.h>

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

enum { MW_FAST_BINS = 10, MW_BINS = 127, MW_ARENA_SIZE = 2304, MW_LARGEST_LIBC_DATA = 64 << 10 };

/* The part of `malloc_state` that glibc's versions share. The fast bins come just before it. */
struct mw_arena {
    uint64_t top;
    uint64_t last_remainder;
    uint64_t bins[MW_BINS][2];
    uint32_t bin_map[4];
    uint64_t next;
    uint64_t next_free;
    uint64_t attached_threads;
    uint64_t system_bytes;
};

/* libc has no symbol for an arena. But its last bin is never used, and an empty bin points twice to
 * the 16 bytes before itself. `words` is a copy of `size` bytes at `start`. Returns the address of
 * the `struct mw_arena` in them, or 0. */
static inline uint64_t mw_find_arena(const uint64_t *words, size_t size, uint64_t start)
{
    for (size_t at = size / sizeof *words; at-- > 1;) {
        const uint64_t bin = start + (at - 1) * sizeof *words;
        if (words[at] == bin - 16 && words[at - 1] == words[at])
            return bin - offsetof(struct mw_arena, bins[MW_BINS - 1]);
    }
    return 0;
}

/* The program's entry point, which has no caller. Before 2.28 it lacks unwind data on AArch64. */
enum { MW_LONGEST_ENTRY_CODE = 128 };

#define MW_LOADER_STATE "_rtld_global"

enum { MW_LOADER_STATE_SEARCHED = 4096 };

/* The lock that guards the loader's list, and that dl_iterate_phdr holds, is the second of two
 * recursive mutexes in a row in the loader's state. Returns its offset there, or 0. */
static inline size_t mw_find_list_lock(const void *state, size_t size)
{
    for (size_t at = 0; at + 2 * sizeof(pthread_mutex_t) <= size; at += sizeof(void *)) {
        const pthread_mutex_t *pair = (const void *)((const char *)state + at);
        bool is_pair = true;
        for (int i = 0; i < 2; i++)
            is_pair &= pair[i].__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP &&
                       !pair[i].__data.__spins && !pair[i].__data.__list.__prev &&
                       !pair[i].__data.__list.__next;
        if (is_pair)
            return at + sizeof *pair;
    }
    return 0;
}
