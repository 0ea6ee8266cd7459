#include "sources/recording/arenas.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/glibc.h"

/* A chunk costs a system call, of about a microsecond. */
enum {
    MOST_CHUNKS = 50000,
    MOST_ARENAS = 4096,
};

#define FLAGS UINT64_C(7)

/* The start of `malloc_chunk`. A bin is the head of a circular list of them. */
struct chunk {
    uint64_t previous_size;
    uint64_t size; /* with FLAGS */
    uint64_t next;
    uint64_t previous;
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

static uint64_t find_arena(int memory, uint64_t start, size_t size)
{
    mw_autofree uint64_t *words = mw_zalloc(size, 1);
    return read_at(memory, start, words, size) ? mw_find_arena(words, size, start) : 0;
}

/* The program may change a list meanwhile. A broken link ends it, and so too little is counted. */
static uint64_t free_bytes_in(int memory, uint64_t address, const struct mw_arena *arena,
                              uint64_t *chunks_left)
{
    struct chunk chunk;
    uint64_t bytes =
        read_at(memory, arena->top, &chunk, 2 * sizeof chunk.size) ? chunk.size & ~FLAGS : 0;
    for (size_t bin = 0; bin < MW_BINS; bin++) {
        const uint64_t head = address + offsetof(struct mw_arena, bins) +
                              bin * sizeof *arena->bins - offsetof(struct chunk, next);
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
    const uint64_t first = find_arena(memory, start, mw_min(end - start, MW_LARGEST_LIBC_DATA));
    uint64_t chunks_left = MOST_CHUNKS;
    struct mw_arena arena;
    for (uint64_t at = first;
         at && ret->count < MOST_ARENAS && read_at(memory, at, &arena, sizeof arena);
         at = find_arena(memory, arena.next, MW_ARENA_SIZE)) {
        const uint64_t bytes = free_bytes_in(memory, at, &arena, &chunks_left);
        ret->count++;
        ret->free_bytes += bytes;
        ret->largest_free_bytes = mw_max(ret->largest_free_bytes, bytes);
        if (arena.next >= start && arena.next < end) /* the ring is back at the main arena */
            return chunks_left;
    }
    return false;
}
