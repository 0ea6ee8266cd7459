/* Runs out of memory in the way that the argument names. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 1 << 16 };

static void *volatile blocks[MOST];

static __attribute__((noinline)) int hoard(size_t size, int most, int touch)
{
    int count = 0;
    while (count < most && (blocks[count] = malloc(size))) { /* the hoard */
        if (touch)
            memset(blocks[count], 1, size);
        count++;
    }
    return count;
}

static __attribute__((noinline)) void *ask(size_t size)
{
    void *volatile block = malloc(size); /* the request */
    return block;
}

int main(int argc, char **argv)
{
    const char *way = argv[1];
    if (!strcmp(way, "retained")) { /* and tidies up, as unwinding would */
        for (int count = hoard(3 << 20, MOST, 0); count--;)
            free(blocks[count]);
    } else if (!strcmp(way, "fragmented")) {
        for (int count = hoard(64 << 10, 3400, 0); count > 1; count -= 2)
            free(blocks[count - 2]);
        ask(60 << 20);
    } else if (!strcmp(way, "oversized")) {
        ask((size_t)1 << 46);
    } else if (!strcmp(way, "retried")) {
        for (size_t size = (size_t)1 << 40; !ask(size); size /= 2)
            ;
    } else if (!strcmp(way, "handled")) {
        return ask((size_t)1 << 46) != NULL;
    } else if (!strcmp(way, "touches")) {
        hoard(1 << 20, 1000, 1);
    } else if (!strcmp(way, "killed")) {
        hoard(1 << 20, 20, 1);
        usleep(100000);
        raise(SIGKILL);
    } else if (!strcmp(way, "holes")) {
        for (int count = hoard(64 << 10, 2000, 1); count > 1; count -= 2)
            free(blocks[count - 2]);
        memset(ask(20 << 20), 1, 20 << 20);
        usleep(700000);
        return 0;
    }
    return 1;
}
