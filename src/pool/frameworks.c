/* The functions that PyTorch's CUDAPluggableAllocator and CuPy's CFunctionAllocator call. */
#include <errno.h>
#include <stdlib.h>

#include "pool/internal.h"

enum { MOST_DEVICES = 256 };

static mw_spinlock lock;
static struct memwhy_pool *pools[MOST_DEVICES];

struct memwhy_pool *memwhy_pool_of_device(int device)
{
    if (device < 0 || device >= MOST_DEVICES)
        return mw_pool_fail(EINVAL, "there is no device %d", device);
    /* The pointer publishes the pool. */
    if (!mw_acquire(pools[device])) {
        char name[16];
        snprintf(name, sizeof name, "cuda%d", device);
        const struct memwhy_pool_options options = {name, .memory = MEMWHY_POOL_CUDA,
                                                    .device = device};
        MW_LOCK_SCOPE(&lock);
        if (!pools[device])
            mw_publish(pools[device], memwhy_pool_create(&options));
    }
    return mw_acquire(pools[device]);
}

bool memwhy_pool_set_of_device(int device, struct memwhy_pool *pool)
{
    if (device < 0 || device >= MOST_DEVICES)
        return mw_pool_fail(EINVAL, "there is no device %d", device);
    MW_LOCK_SCOPE(&lock);
    if (pools[device])
        return mw_pool_fail(EBUSY, "device %d already has a pool", device);
    mw_publish(pools[device], pool);
    return true;
}

/* Neither framework checks for NULL. A GPU kernel would crash on it later, with no explanation. */
__attribute__((noreturn)) static void stop(struct memwhy_pool *pool)
{
    if (pool)
        memwhy_pool_dump(pool, stderr);
    fprintf(stderr, "memwhy pool: %s\n", memwhy_pool_error());
    abort();
}

static void *mw_pool_must_allocate(struct memwhy_pool *pool, size_t size, void *stream)
{
    void *block = pool ? memwhy_pool_alloc_on(pool, size, 0, stream) : NULL;
    if (!block)
        stop(pool);
    return block;
}

void *memwhy_pool_torch_alloc(size_t size, int device, void *stream)
{
    return size ? mw_pool_must_allocate(memwhy_pool_of_device(device), size, stream) : NULL;
}

/* `stream` is the one that the block was allocated on, which the pool already knows. */
void memwhy_pool_torch_free(void *block, MW_UNUSED size_t size, int device, MW_UNUSED void *stream)
{
    memwhy_pool_cupy_free(NULL, block, device);
}

void memwhy_pool_torch_record_stream(void *block, void *stream)
{
    for (size_t device = 0; block && device < MOST_DEVICES; device++) {
        struct memwhy_pool *pool = mw_acquire(pools[device]);
        if (!pool || !mw_pool_has(pool, block))
            continue;
        if (!memwhy_pool_use_on(pool, block, stream))
            stop(pool);
        return;
    }
}

/* CuPy does not say which stream it is on, so its blocks are ordered on the default stream. */
void *memwhy_pool_cupy_alloc(void *pool, size_t size, int device)
{
    return size ? mw_pool_must_allocate(pool ?: memwhy_pool_of_device(device), size, NULL) : NULL;
}

void memwhy_pool_cupy_free(void *pool, void *block, int device)
{
    if (block && (pool = pool ?: memwhy_pool_of_device(device)))
        memwhy_pool_free(pool, block);
}
