/* Heaps of known shapes over time, chosen by the argument. A second argument adds a pause of that
 * many microseconds to each step. */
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

static __attribute__((noinline)) void append(int step, int times, int parts)
{
    static void *volatile array;
    static size_t capacity;
    if ((size_t)step * PIECE >= capacity) {
        capacity = (size_t)(step + 1) * PIECE * times / parts;
        array = realloc(array, capacity);
    }
}

static __attribute__((noinline)) void end_epoch(int step)
{
    kept[step] = malloc(8 << 20);
}

static void **rows;

static __attribute__((noinline)) void add_rows(int count, size_t size)
{
    while (count--) {
        void **row = malloc(size);
        *row = rows;
        rows = row;
    }
}

static __attribute__((noinline)) void add_names(int count)
{
    while (count--) {
        void **name = malloc(sizeof *name);
        *name = rows;
        rows = name;
    }
}

static void drop_rows(void)
{
    for (void **next; rows; rows = next) {
        next = *rows;
        free(rows);
    }
}

int main(int argc, char **argv)
{
    const char *shape = argv[1];
    pause_time = argc > 2 ? atoi(argv[2]) : 0;
    load_table();
    if (!strcmp(shape, "after a peak")) {
        void *volatile huge = malloc((size_t)2 << 30);
        free(huge);
        shape = "growth";
    }
    if (!strcmp(shape, "few rows"))
        add_names(40000); /* many small blocks, which must not hide the few large ones */
    for (int step = 0; step < STEPS; step++) {
        work();
        if (!strcmp(shape, "spike") && step == STEPS / 2)
            burst();
        if (!strcmp(shape, "growth") || (!strcmp(shape, "plateau") && step < STEPS / 8) ||
            (!strcmp(shape, "cache") && step < STEPS * 3 / 5) ||
            (!strcmp(shape, "hill") && step < STEPS / 2))
            remember(step);
        if (!strcmp(shape, "list"))
            append(step, 9, 8);
        if (!strcmp(shape, "vector") || (!strcmp(shape, "full vector") && step < STEPS / 4))
            append(step, 2, 1);
        if (step % 30 == 10 && !strcmp(shape, "epochs"))
            end_epoch(step);
        if (step % 10 == 0 && step < STEPS / 2 && !strcmp(shape, "layers"))
            end_epoch(step);
        if (!strcmp(shape, "hill") && step >= STEPS / 2)
            free(kept[step - STEPS / 2]);
        if (!strcmp(shape, "many rows"))
            add_rows(2500, 64);
        if (!strcmp(shape, "few rows"))
            add_rows(1, PIECE);
    }
    drop_rows();
    return 0;
}
