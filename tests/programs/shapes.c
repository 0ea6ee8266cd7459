/* Heaps of known shapes over time, chosen by the argument. A second argument makes the steps take
 * that many microseconds. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 200, PIECE = 256 << 10 };

static void *volatile kept[STEPS];
static int pause_time;

static __attribute__((noinline)) void work(void)
{
    for (volatile int i = 0; i < 5000; i++)
        ;
    void *volatile scratch = malloc(1000);
    free(scratch);
    if (pause_time)
        usleep(pause_time);
}

static __attribute__((noinline)) void load_table(void)
{
    static void *volatile table;
    table = malloc(4 << 20);
}

static __attribute__((noinline)) void burst(void)
{
    void *volatile buffer = malloc(40 << 20);
    work();
    work();
    free(buffer);
}

static __attribute__((noinline)) void remember(int step)
{
    kept[step] = malloc(PIECE); /* kept for good */
}

int main(int argc, char **argv)
{
    const char *shape = argv[1];
    pause_time = argc > 2 ? atoi(argv[2]) : 0;
    load_table();
    for (int step = 0; step < STEPS; step++) {
        work();
        if (!strcmp(shape, "spike") && step == STEPS / 2)
            burst();
        if (!strcmp(shape, "growth") || (!strcmp(shape, "plateau") && step < STEPS / 8) ||
            (!strcmp(shape, "cache") && step < STEPS * 3 / 5) ||
            (!strcmp(shape, "hill") && step < STEPS / 2))
            remember(step);
        if (!strcmp(shape, "hill") && step >= STEPS / 2)
            free(kept[step - STEPS / 2]);
    }
    return 0;
}
