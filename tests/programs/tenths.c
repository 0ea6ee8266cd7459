/* A heap of 1 GB in which each function holds a tenth, in blocks of its own size. */
#include <pthread.h>

#include "common.h"

#define TENTH 100000000

#define HOLDS(name, size, allocate)                                                                \
    SITE static void *name(void *unused)                                                           \
    {                                                                                              \
        for (size_t held = 0; held < TENTH; held += size) {                                        \
            free(KEEP(malloc(24))); /* a sampler with a fixed period would be biased by this */    \
            KEEP(allocate);                                                                        \
        }                                                                                          \
        return unused;                                                                             \
    }

HOLDS(of_40, 40, malloc(40))
HOLDS(of_1000, 1000, calloc(10, 100))
HOLDS(of_4096, 4096, realloc(KEEP(malloc(100)), 4096))
HOLDS(of_40000, 40000, aligned_alloc(64, 40000))
HOLDS(of_65000, 65000, malloc(65000))
HOLDS(of_100000, 100000, malloc(100000))

SITE static void *in_a_short_thread(void *unused)
{
    return KEEP(malloc(20000)), KEEP(unused);
}

int main(void)
{
    of_40(0), of_1000(0), of_4096(0), of_40000(0), of_65000(0), of_100000(0);
    KEEP(malloc(3 * TENTH));
    for (int i = 0; i < TENTH / 20000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_a_short_thread, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
