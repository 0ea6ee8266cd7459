#include "sources/recording/arenas.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/glibc.h"

/* A chunk costs a system call, of about a microsecond. */
enum {
    MOST_CHUNKS = 50000,
    MOST_ARENAS = 4096,
    BINS = 127,
    LARGEST_SEARCH = 64 << 10,
    ARENA_SIZE = 2304
};

#define FLAGS UINT64_C(7)

/* The start of `malloc_chunk`. A bin is the head of a circular list of them. */
struct chunk {
    uint64_t previous_size;
    uint64_t size; /* with FLAGS */
    uint64_t next;
    uint64_t previous;
};

/* The part of `malloc_state` that all versions of glibc share. */
struct arena {
    uint64_t top;
    uint64_t last_remainder;
    uint64_t bins[BINS][2];
    uint32_t bin_map[4];
    uint64_t next;
};

static bool read_at(int memory, uint64_t address, void *ret, size_t size)
{
    return pread(memory, ret, size, (off_t)address) == (ssize_t)size;
}

bool mw_is_arena_heap(int memory, uint64_t address)
{
    struct mw_heap_info info;
    return address % MW_ARENA_ALIGNMENT == 0 &&
           (!read_at(memory, address, &info, sizeof info) || mw_is_heap_info(&info));
}

/* libc has no symbol for an arena. But its last bin is never used, and an empty bin points twice to
 * the 16 bytes before itself. Returns the address of the `struct arena`, or 0. */
static uint64_t find_arena(int memory, uint64_t start, size_t size)
{
    mw_autofree uint64_t *words = mw_zalloc(size, 1);
    if (!read_at(memory, start, words, size))
        return 0;
    for (size_t at = size / sizeof *words; at-- > 1;) {
        const uint64_t bin = start + (at - 1) * sizeof *words;
        if (words[at] == bin - offsetof(struct chunk, next) && words[at - 1] == words[at])
            return bin - offsetof(struct arena, bins[BINS - 1]);
    }
    return 0;
}

/* The program may change a list meanwhile. A broken link ends it, and so too little is counted. */
static uint64_t free_bytes_in(int memory, uint64_t address, const struct arena *arena,
                              uint64_t *chunks_left)
{
    struct chunk chunk;
    uint64_t bytes =
        read_at(memory, arena->top, &chunk, 2 * sizeof chunk.size) ? chunk.size & ~FLAGS : 0;
    for (size_t bin = 0; bin < BINS; bin++) {
        const uint64_t head = address + offsetof(struct arena, bins) + bin * sizeof *arena->bins -
                              offsetof(struct chunk, next);
        for (uint64_t previous = head, at = arena->bins[bin][0];
             at != head && *chunks_left && read_at(memory, at, &chunk, sizeof chunk) &&
             chunk.previous == previous;
             previous = at, at = chunk.next, --*chunks_left)
            bytes += chunk.size & ~FLAGS;
    }
    return bytes;
}

bool mw_arenas_read(int memory, uint64_t start, uint64_t end, struct mw_arenas *ret)
{
    *ret = (struct mw_arenas){0};
    const uint64_t first = find_arena(memory, start, mw_min(end - start, LARGEST_SEARCH));
    uint64_t chunks_left = MOST_CHUNKS;
    struct arena arena;
    for (uint64_t at = first;
         at && ret->count < MOST_ARENAS && read_at(memory, at, &arena, sizeof arena);
         at = find_arena(memory, arena.next, ARENA_SIZE)) {
        const uint64_t bytes = free_bytes_in(memory, at, &arena, &chunks_left);
        ret->count++;
        ret->free_bytes += bytes;
        ret->largest_free_bytes = mw_max(ret->largest_free_bytes, bytes);
        if (arena.next >= start && arena.next < end) /* the ring is back at the main arena */
            return chunks_left;
    }
    return false;
}
