/* Ways in which memory can rise. The argument chooses one. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FRAME static __attribute__((noipa))

static void *volatile sink;

FRAME void small(void)
{
    sink = malloc(50000);
}
FRAME void middling(void)
{
    sink = malloc(100000);
}
FRAME void large(void)
{
    sink = malloc(200000);
}
FRAME void temporary(size_t size)
{
    sink = malloc(size);
    free(sink);
}

/* Each path is a stack of its own. */
FRAME void descend(unsigned path)
{
    if (path < 2)
        sink = malloc(1000);
    else if (path & 1)
        descend(path >> 1), sink = NULL;
    else
        descend(path >> 1), sink = &path;
}

int main(int argc, char **argv)
{
    const char *kind = argv[1];
    for (int step = 0; step < 100; step++) {
        if (!strcmp(kind, "three places"))
            small(), large(), middling();
        if (!strcmp(kind, "then computes") || !strcmp(kind, "then a summary"))
            large();
        if (!strcmp(kind, "then other work"))
            temporary(2000000), large();
    }
    for (unsigned step = 0; !strcmp(kind, "many stacks") && step < 16384; step++)
        descend(4096 + step * 37 % 4096);
    for (unsigned node = 0; !strcmp(kind, "a tree") && node < 16384; node++)
        descend(16384 + node);
    for (int step = 0; !strncmp(kind, "late", 4) && step < 20000; step++) {
        sink = malloc(100000);
        if (step < 18000 && (step || !strcmp(kind, "late")))
            free(sink);
    }
    for (int line = 0; !strcmp(kind, "then a summary") && line < 20; line++)
        temporary(100);
    for (int step = 0; !strcmp(kind, "stops") && step < 200; step++) {
        temporary(100);
        if (step < 100)
            large();
    }
    while (!strcmp(kind, "then computes") && clock() < CLOCKS_PER_SEC)
        ;
    for (int step = 0; !strcmp(kind, "then other work") && step < 1000; step++)
        temporary(100);
    return 0;
}
