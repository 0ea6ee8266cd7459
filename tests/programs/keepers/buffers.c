/* A library whose small handles each own a block of a pool on a CUDA device. */
#include <memwhy/pool.h>
#include <stdlib.h>

struct buffer {
    size_t size;
    void *on_device;
};

struct buffer *buffer_create(size_t size)
{
    static struct memwhy_pool *pool;
    pool = pool
               ?: memwhy_pool_create(&(struct memwhy_pool_options){"buffers", 64 << 20,
                                                                   .memory = MEMWHY_POOL_CUDA});
    struct buffer *buffer = malloc(sizeof *buffer);
    *buffer = (struct buffer){size, memwhy_pool_alloc(pool, size)};
    return buffer->on_device ? buffer : NULL;
}
