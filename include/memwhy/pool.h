/* A best-fit, coalescing allocator over host or device memory, which says why when it fails.
 * Link with -lmemwhy-pool. docs/pool.md is the manual.
 *
 * Every call but memwhy_pool_destroy may come from any thread. The pool never touches the memory
 * that it manages. A call that fails sets errno and the text of memwhy_pool_error, and leaves the
 * pool usable.
 *
 * The structs never change size. Later versions will use their reserved words, with zero as the
 * default, so zero a struct before you fill it in. */
#ifndef MEMWHY_POOL_H
#define MEMWHY_POOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct memwhy_pool;

/* Blocks start and end on multiples of this. */
#define MEMWHY_POOL_ALIGNMENT 256

/* Your own source of memory. The pool calls these under its lock, so they must not call it back. */
struct memwhy_pool_backend {
    /* Returns a region, or NULL. Unaligned regions each cost 256 bytes on top of the limit. */
    void *(*acquire)(void *context, size_t size);
    void (*release)(void *context, void *start, size_t size);

    /* Optional, to grow in place: up to `address_space` is reserved once, aligned to 256, and parts
     * of it are mapped and unmapped in multiples of `granularity`, a power of two. */
    void *(*reserve)(void *context, size_t size);
    void (*unreserve)(void *context, void *start, size_t size);
    bool (*map)(void *context, void *start, size_t size);
    void (*unmap)(void *context, void *start, size_t size);
    size_t address_space;
    size_t granularity;

    /* Optional, for streams. `record` returns an event that is done once all work queued so far
     * is, or NULL on an error. `forget` destroys it. Without these, all work counts as done. */
    void *(*record)(void *context, void *stream);
    bool (*is_done)(void *context, void *event);
    void (*forget)(void *context, void *event);

    /* Optional: the last call that memwhy_pool_destroy makes with the context. */
    void (*finish)(void *context);
    size_t reserved[8];
};

enum memwhy_pool_memory { MEMWHY_POOL_HOST, MEMWHY_POOL_CUDA, MEMWHY_POOL_OPENCL };

struct memwhy_pool_options {
    const char *name; /* default "pool"; 58 bytes are kept; a name in use becomes NAME#2 */
    size_t limit;     /* the most that it may hold; default: whatever the backend gives */
    size_t initial;   /* taken at once, and kept by memwhy_pool_trim */

    enum memwhy_pool_memory memory;
    int device;                                /* CUDA's number for it */
    const struct memwhy_pool_backend *backend; /* instead of `memory`; it is copied */
    void *backend_context;                     /* its argument, or for OpenCL the cl_context */

    size_t cache_limit; /* the most in one thread's cache; default 512 MiB, and 1 for none */
    size_t wait_ms;     /* how long a request waits for a free before it fails */

    /* Called before a request fails, with no lock held, to free what it can. Return true to be
     * called again if that was not enough. */
    bool (*reclaim)(void *context, size_t size);
    /* Called for a bad free. The default prints a line on standard error. */
    void (*on_misuse)(void *context, const char *message);
    void *context; /* for those two */
    size_t reserved[12];
};

/* NULL options are the defaults. */
struct memwhy_pool *memwhy_pool_create(const struct memwhy_pool_options *options);
/* Gives all memory back, live blocks included. No stream may still be using it. */
void memwhy_pool_destroy(struct memwhy_pool *pool);

/* These return NULL on failure. An alignment is a power of two, or 0 for the default. */
void *memwhy_pool_alloc(struct memwhy_pool *pool, size_t size);
void *memwhy_pool_alloc_aligned(struct memwhy_pool *pool, size_t size, size_t alignment);
/* A block that was allocated on a stream is freed on that stream. NULL does nothing. */
void memwhy_pool_free(struct memwhy_pool *pool, void *block);

/* A stream is a CUstream, a cl_command_queue or whatever your backend takes; NULL is one too. The
 * stream that a block is freed on may reuse it at once, unless it was allocated on another or given
 * to memwhy_pool_use_on with another. Otherwise it is reused once all those streams are done. */
void *memwhy_pool_alloc_on(struct memwhy_pool *pool, size_t size, size_t alignment, void *stream);
void memwhy_pool_free_on(struct memwhy_pool *pool, void *block, void *stream);
bool memwhy_pool_use_on(struct memwhy_pool *pool, void *block, void *stream);
/* Waits for the stream's work. Call it before you destroy a stream that the pool has seen. */
bool memwhy_pool_end_stream(struct memwhy_pool *pool, void *stream);

/* What a live block is for, such as "f32[1024,384]". The first 63 bytes are kept. */
bool memwhy_pool_label(struct memwhy_pool *pool, void *block, const char *label);

/* Gives idle memory back to the backend, and returns how much. */
size_t memwhy_pool_trim(struct memwhy_pool *pool);

/* held_bytes = in_use_bytes + waiting_bytes + free_bytes */
struct memwhy_pool_stats {
    size_t limit; /* 0 if there is none */
    size_t held_bytes;
    size_t in_use_bytes;    /* by live blocks, with their rounding */
    size_t requested_bytes; /* without it */
    size_t waiting_bytes;   /* freed, but still in use on another stream */
    size_t free_bytes;
    size_t largest_free_bytes;
    size_t live_blocks;
    size_t allocations;
    size_t failures;
    size_t peak_held_bytes;
    size_t peak_taken_bytes; /* the most in live blocks and the threads' caches together */
    size_t reserved[8];
};

/* A consistent snapshot of the figures. This empties the threads' caches. */
void memwhy_pool_get_stats(struct memwhy_pool *pool, struct memwhy_pool_stats *ret);

/* A diagnosis of the last failed request, then every block in the format of XLA's BFC dump.
 * `memwhy explain` reads it. */
void memwhy_pool_dump(struct memwhy_pool *pool, FILE *out);

/* Why this thread's last failed call failed. */
const char *memwhy_pool_error(void);

/* For PyTorch and CuPy, with one pool for each CUDA device. Neither checks for NULL, so their
 * allocation functions below print the dump and abort when a request fails. */
struct memwhy_pool *memwhy_pool_of_device(int device);
/* Makes your own pool the device's pool. Call it before a framework first uses the device. */
bool memwhy_pool_set_of_device(int device, struct memwhy_pool *pool);
void *memwhy_pool_torch_alloc(size_t size, int device, void *stream);
void memwhy_pool_torch_free(void *block, size_t size, int device, void *stream);
void memwhy_pool_torch_record_stream(void *block, void *stream);
/* `pool` is one of yours, or NULL for the device's. */
void *memwhy_pool_cupy_alloc(void *pool, size_t size, int device);
void memwhy_pool_cupy_free(void *pool, void *block, int device);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
