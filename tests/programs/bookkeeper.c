/* Threads allocate and free at random, and keep their own count in the file "books": for each, the
 * bytes that it holds before and after the call that it is in. Usage: bookkeeper THREADS */
#include "common.h"

#include <fcntl.h>

enum { SLOTS = 4096, STEPS = 400000 };

static volatile struct {
    long before, after;
} * books;

SITE static void *take(unsigned path, int depth, size_t size)
{
    if (depth == 0)
        return KEEP(malloc(size));
    if (path & 1)
        return KEEP(take(path >> 1, depth - 1, size));
    return KEEP((char *)take(path >> 1, depth - 1, size) + KEEP(0));
}

static void *work(void *number)
{
    __typeof__(books) own = books + (long)number;
    void *blocks[SLOTS] = {0};
    long sizes[SLOTS] = {0};
    unsigned seed = (long)number;
    for (int step = 0; step < STEPS; step++) {
        const int slot = rand_r(&seed) % SLOTS;
        own->after -= sizes[slot];
        free(blocks[slot]);
        own->before = own->after;
        own->after += sizes[slot] = 1 + rand_r(&seed) % (step % 50 ? 500 : 200000);
        blocks[slot] = take(rand_r(&seed), 2 + step / 60000, sizes[slot]);
        own->before = own->after;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const int fd = open("books", O_RDWR);
    books = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(books != MAP_FAILED);
    pthread_t threads[8];
    for (long i = 1; i < atol(argv[1]); i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    work(0);
    for (long i = 1; i < atol(argv[1]); i++)
        pthread_join(threads[i], NULL);
    return 0;
}
