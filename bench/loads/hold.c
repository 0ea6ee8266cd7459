/* Holds many blocks at once, to show what the recorder needs for each, and for each thread.
 * Usage: hold COUNT SIZE THREADS */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 1024 };

static long count;
static size_t size;
static pthread_barrier_t all_are_full;

static void *hold(void *unused)
{
    void **newest = NULL;
    for (long i = 0; i < count; i++) {
        void **block = malloc(size);
        if (!block)
            abort();
        *block = newest;
        newest = block;
    }
    pthread_barrier_wait(&all_are_full);
    while (newest) {
        void **older = *newest;
        free(newest);
        newest = older;
    }
    return unused;
}

int main(int argc, char **argv)
{
    long threads = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    if (threads < 1 || threads > MOST_THREADS)
        return 2;
    count = strtol(argv[1], NULL, 10) / threads;
    size = strtoul(argv[2], NULL, 10);
    pthread_barrier_init(&all_are_full, NULL, (unsigned)threads);
    pthread_t others[MOST_THREADS];
    for (long i = 1; i < threads; i++)
        pthread_create(&others[i], NULL, hold, NULL);
    hold(NULL);
    for (long i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    printf("%ld blocks\n", count * threads);
    return 0;
}
