/* Reads glibc's malloc from outside the process, while it runs. mallinfo would give the same
 * figure, but inside the program it takes the arenas' locks and can crash on a damaged heap. */
#pragma once

#include "base/compiler.h"

struct mw_arenas {
    uint64_t count;
    uint64_t free_bytes;
    uint64_t largest_free_bytes; /* of one arena */
};

/* Here `memory` is the process's /proc/PID/mem. Whether a heap of a thread's arena starts there; if
 * it cannot be read, the alignment alone decides. */
bool mw_is_arena_heap(int memory, uint64_t address);

/* Adds up the free lists. The main arena lies in libc's data, from `start` to `end`. Fails if it is
 * not found there, or the lists are too long to read. */
MW_MUST_CHECK bool mw_arenas_read(int memory, uint64_t start, uint64_t end, struct mw_arenas *ret);
