/* Threads trade blocks through shared slots, under ThreadSanitizer. They write to each block, so
 * one that is handed out twice, or without a proper handover, is a race. */
#include <memwhy/pool.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/compiler.h"

enum { THREADS = 6, SLOTS = 256, STEPS = 60000, LIMIT = 6 << 20 };

static struct memwhy_pool *pool;
static size_t *slots[SLOTS];
static FILE *sink;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "%s\n", what);
    exit(1);
}

static void release(size_t *block)
{
    require(!block || block[block[0] - 1] == block[0], "a block was overwritten");
    memwhy_pool_free(pool, block);
}

static void meddle(uint64_t random)
{
    if (random % 3 == 0)
        memwhy_pool_trim(pool);
    else if (random % 3 == 1)
        memwhy_pool_get_stats(pool, &(struct memwhy_pool_stats){0});
    else
        memwhy_pool_dump(pool, sink);
}

static void *work(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    for (int step = 0; step < STEPS; step++) {
        random = mw_mix(random + 1);
        const size_t words = 1 + (random >> 32) % (UINT64_C(32) << random % 11);
        size_t *block =
            memwhy_pool_alloc_aligned(pool, words * sizeof *block, random % 50 ? 0 : 4096);
        if (block)
            block[0] = block[words - 1] = words;
        if (block && random % 53 == 0)
            require(memwhy_pool_label(pool, block, "label"), "a live block was not found");
        release(__atomic_exchange_n(&slots[(random >> 16) % SLOTS], block, __ATOMIC_ACQ_REL));
        if (random % 1999 == 0)
            meddle(random);
    }
    return NULL;
}

int main(void)
{
    sink = fopen("/dev/null", "w");
    pool = memwhy_pool_create(&(struct memwhy_pool_options){.limit = LIMIT});
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)(i << 32));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < SLOTS; i++)
        release(slots[i]);

    require(memwhy_pool_alloc(pool, LIMIT), "not all has come back");
    struct memwhy_pool_stats stats;
    memwhy_pool_get_stats(pool, &stats);
    require(stats.requested_bytes == LIMIT && stats.live_blocks == 1, "the statistics are off");
    require(stats.allocations + stats.failures == THREADS * STEPS + 1, "calls were miscounted");
    memwhy_pool_destroy(pool);
    return 0;
}
