/* 20,000 short threads. Some are busy, and all allocate again while they exit. */
#include "common.h"

static pthread_key_t key;

HOLDER(target, 10)
HOLDER(while_exiting, 20)

static void destroy(void *block)
{
    free(block);
    free(while_exiting());
}

static void *work(void *number)
{
    for (int i = 0; (long)number % 20 == 0 && i < 1000; i++)
        free(KEEP(malloc(64)));
    pthread_setspecific(key, malloc(30));
    return KEEP(target());
}

int main(void)
{
    pthread_key_create(&key, destroy);
    for (long i = 0; i < 20000; i += 4) {
        pthread_t threads[4];
        for (int k = 0; k < 4; k++)
            CHECK(pthread_create(&threads[k], NULL, work, (void *)(i + k)) == 0);
        for (int k = 0; k < 4; k++)
            pthread_join(threads[k], NULL);
    }
    return 0;
}
