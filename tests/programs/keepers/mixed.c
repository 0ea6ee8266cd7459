/* Blocks of every kind that glibc has: in several arenas, mapped, aligned, and many freed ones in
 * the threads' caches and the fast bins. The kernel has some of their mappings in pieces. */
#include "../common.h"

static pthread_barrier_t done;

static void *fill(void *unused)
{
    void *blocks[4000];
    for (int i = 0; i < 4000; i++)
        blocks[i] = i % 500 == 1 ? aligned_alloc(128 << i / 500, 2 * MIB)
                                 : malloc(i % 4 ? 40 : 16 + i % 1000);
    for (int i = 1; i < 4000; i += 250)
        madvise((void *)((uintptr_t)blocks[i] & -(long)getpagesize()), getpagesize(),
                MADV_DONTFORK);
    for (int i = 0; i < 4000; i += 2)
        free(blocks[i]);
    KEEP(&blocks);
    pthread_barrier_wait(&done);
    pause();
    return NULL;
}

int main(void)
{
    KEEP(malloc(100));
    sbrk(10000);
    for (int i = 0; i < 2000; i++)
        KEEP(malloc(3000));
    pthread_barrier_init(&done, NULL, 5);
    for (int i = 0; i < 4; i++)
        pthread_create(&(pthread_t){0}, NULL, fill, NULL);
    pthread_barrier_wait(&done);
    write(STDOUT_FILENO, "ready\n", 6);
    pause();
}
