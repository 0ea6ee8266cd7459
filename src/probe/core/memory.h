/* The probe's private memory. It never comes from the program's allocator. */
#pragma once

#include "base/compiler.h"

/* Zeroed and aligned to a cache line. Without memory it stops the recording and returns NULL. */
void *mw_memory_take(size_t size);

/* `size` is the one it was taken with. No other thread may still be using the chunk. */
void mw_memory_give_back(void *chunk, size_t size);
/* Frees the pages of a large chunk but keeps its addresses. Those pages then read as zeros. */
void mw_memory_discard(void *chunk, size_t size);

/* Once the recording has stopped, and no other thread is inside the probe. */
void mw_memory_release_all(void);

/* The size of all its mappings. */
uint64_t mw_memory_size(void);

/* Shows each of its mappings, while the other threads are stopped. */
void mw_memory_visit(void (*visit)(uintptr_t start, size_t size, void *context), void *context);
