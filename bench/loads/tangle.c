/* Leaves this many blocks, each pointing to two earlier ones at random. Half of them are lost. */
#include <stdlib.h>

static void **volatile roots[2];

int main(int argc, char **argv)
{
    const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    void ***all = calloc((size_t)count, sizeof *all);
    unsigned long state = 1;
    for (long i = 0; all && i < count; i++) {
        void **block = all[i] = calloc(4, sizeof *block);
        state = state * 6364136223846793005U + 1442695040888963407U;
        if (block && i > 1) {
            block[0] = all[i - 2];
            block[1] = all[i - 2 - 2 * (long)((state >> 33) % (unsigned long)(i / 2))];
        }
        roots[i % 2] = block;
    }
    free(all);
    roots[1] = NULL;
    return 0;
}
