/* 1,000 threads that wait, or with an argument spin, beside one that measures how long it is kept
 * from running. For each line of input it prints the longest gap since the last, in nanoseconds. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum { THREADS = 1000 };

static pthread_barrier_t all;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static _Atomic long longest;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void *measure(void *unused)
{
    for (long before = now();;) {
        const long after = now();
        if (after - before > longest)
            longest = after - before;
        before = after;
    }
    return unused;
}

static void *crowd(void *spins)
{
    pthread_barrier_wait(&all);
    if (spins)
        return measure(NULL);
    pthread_mutex_lock(&gate);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_mutex_lock(&gate);
    pthread_barrier_init(&all, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, crowd, argc > 1 ? argv[1] : NULL);
    pthread_create(&thread, NULL, measure, NULL);
    pthread_barrier_wait(&all);
    do {
        printf("%ld\n", atomic_exchange(&longest, 0));
        fflush(stdout);
    } while (getchar() != EOF);
    return 0;
}
