/* Fragments a pool until a request fails, and has it say why. */
#include <memwhy/pool.h>

enum { MIB = 1 << 20, COUNT = 16 };

int main(void)
{
    const struct memwhy_pool_options options = {.name = "tensors", .limit = COUNT * 4 * MIB};
    struct memwhy_pool *pool = memwhy_pool_create(&options);
    void *blocks[COUNT];
    for (int i = 0; i < COUNT; i++) {
        blocks[i] = memwhy_pool_alloc(pool, 4 * MIB);
        memwhy_pool_label(pool, blocks[i], "f32[1024,1024]");
    }
    for (int i = 0; i < COUNT; i += 2)
        memwhy_pool_free(pool, blocks[i]);
    const bool has_failed = !memwhy_pool_alloc(pool, 8 * MIB);
    memwhy_pool_dump(pool, stdout);
    memwhy_pool_destroy(pool);
    return has_failed;
}
