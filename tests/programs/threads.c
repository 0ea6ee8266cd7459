/* Eight threads each hold 2,000,000 bytes at the same moment; each frees the blocks of the next. */
#include "common.h"

enum { THREADS = 8, BLOCKS = 20000 };

static void *blocks[THREADS][BLOCKS];
static pthread_barrier_t barrier;

HOLDER(small_block, 100)
HOLDER(passing_block, 40)

static void *work(void *number)
{
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < BLOCKS; i++) {
            blocks[(long)number][i] = small_block();
            if (i % 16 == 0)
                free(passing_block());
        }
        pthread_barrier_wait(&barrier);
        for (int i = 0; i < BLOCKS; i++)
            free(blocks[((long)number + 1) % THREADS][i]);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
