/* Holds one block from each of many stacks. Usage: stacks COUNT */
#include <stdlib.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

enum { DEPTH = 24 };

static void *volatile kept;

FRAME static void descend(long first, long count, int depth)
{
    if (depth == 0) {
        kept = malloc(16);
        return;
    }
    descend(first, count, depth - 1);
    if (first + (1L << (depth - 1)) < count)
        descend(first + (1L << (depth - 1)), count, depth - 1);
    (void)kept; /* keeps the frame */
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    descend(0, strtol(argv[1], NULL, 10), DEPTH);
    return 0;
}
