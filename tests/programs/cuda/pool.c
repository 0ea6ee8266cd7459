/* libmemwhy-pool on the stand-in driver, whose devices have 256 MiB. */
#include <assert.h>
#include <memwhy/pool.h>
#include <string.h>

#define MIB ((size_t)1 << 20)

size_t standin_used(int device);
int cuCtxGetCurrent(void **ret);

static void as_frameworks_do(void)
{
    int busy = 3;
    assert(!memwhy_pool_torch_alloc(0, 1, NULL));
    void *block = memwhy_pool_torch_alloc(200 * MIB, 1, NULL);
    memwhy_pool_torch_record_stream(block, &busy);
    memwhy_pool_torch_free(block, 200 * MIB, 1, NULL);
    assert(memwhy_pool_cupy_alloc(NULL, 200 * MIB, 1) == block && !busy);
    memwhy_pool_cupy_free(NULL, block, 1);
    struct memwhy_pool *own = memwhy_pool_create(NULL);
    assert(!memwhy_pool_set_of_device(1, own) && memwhy_pool_set_of_device(0, own));
    assert(memwhy_pool_of_device(0) == own);
    for (;;)
        memwhy_pool_torch_alloc(10 * MIB, 1, NULL); /* the hoard */
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "frameworks"))
        as_frameworks_do();
    const bool in_place = !strcmp(argv[1], "in-place");
    struct memwhy_pool_options options = {.memory = MEMWHY_POOL_CUDA, .device = 2};
    assert(!memwhy_pool_create(&options) && strstr(memwhy_pool_error(), "device 2"));
    options.device = 1;
    struct memwhy_pool *pool = memwhy_pool_create(&options);

    char *blocks[32];
    for (int i = 0; i < 32; i++)
        assert((blocks[i] = memwhy_pool_alloc(pool, 8 * MIB)));
    assert(!memwhy_pool_alloc(pool, 1) && strstr(memwhy_pool_error(), "no more to give"));
    assert(standin_used(1) == 256 * MIB && !standin_used(0));
    assert(!in_place || blocks[31] == blocks[0] + 248 * MIB);
    for (int i = 0; i < 32; i += 2)
        memwhy_pool_free(pool, blocks[i]);
    void *large = memwhy_pool_alloc(pool, 100 * MIB); /* the holes are unmapped, and used again */
    assert(!!large == in_place);
    memwhy_pool_free(pool, large);
    for (int i = 1; i < 32; i += 2)
        memwhy_pool_free(pool, blocks[i]);

    int streams[2] = {5, 0};
    memwhy_pool_free(pool, memwhy_pool_alloc_on(pool, 200 * MIB, 0, &streams[0]));
    memwhy_pool_free(pool, memwhy_pool_alloc_on(pool, 200 * MIB, 0, &streams[0]));
    assert(streams[0] == 5);
    large = memwhy_pool_alloc_on(pool, 200 * MIB, 0, &streams[1]);
    assert(large && !streams[0]);
    memwhy_pool_free(pool, large);
    assert(memwhy_pool_trim(pool) && !standin_used(1));

    assert(memwhy_pool_alloc(pool, 1));
    memwhy_pool_destroy(pool);
    void *context;
    assert(!standin_used(1) && !cuCtxGetCurrent(&context) && !context);
    return 0;
}
