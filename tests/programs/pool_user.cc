// Uses libmemwhy-pool from C++, in the way that the argument names, and dumps it.
#include <memwhy/pool.h>

#include <cassert>
#include <string>

constexpr size_t MIB = 1 << 20;

int main(int, char **argv)
{
    const std::string way = argv[1];
    memwhy_pool_options options = {};
    options.name = "my pool\n";
    options.limit = way == "unlimited" ? 0 : 64 * MIB;
    memwhy_pool *pool = memwhy_pool_create(&options);
    void *blocks[64] = {};
    for (size_t i = 0; i < (way == "healthy" || way == "oversized" ? 8 : 64); i++)
        blocks[i] = memwhy_pool_alloc(pool, MIB); // the hoard
    if (way == "trimmed") {
        for (size_t i = 10; i < 30; i++)
            memwhy_pool_free(pool, blocks[i]);
        assert(memwhy_pool_trim(pool) == 20 * MIB);
        return 0;
    }
    if (way == "twice") {
        memwhy_pool_free(pool, blocks[0]);
        memwhy_pool_free(pool, blocks[0]);
    }
    const bool asks = way == "retained" || way == "oversized" || way == "tidied";
    if (asks)
        assert(!memwhy_pool_alloc(pool, way == "oversized" ? 65 * MIB : 1000));
    for (size_t i = 0; way == "tidied" && i < 64; i++)
        memwhy_pool_free(pool, blocks[i]);
    memwhy_pool_dump(pool, stdout);
    return asks;
}
