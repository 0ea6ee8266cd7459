/* Holds many blocks at once, to show what the recorder needs for each.
 * Usage: hold COUNT SIZE */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[1], NULL, 10);
    size_t size = strtoul(argv[2], NULL, 10);
    void **newest = NULL;
    for (long i = 0; i < count; i++) {
        void **block = malloc(size);
        if (!block)
            abort();
        *block = newest;
        newest = block;
    }
    while (newest) {
        void **older = *newest;
        free(newest);
        newest = older;
    }
    printf("%ld blocks\n", count);
    return 0;
}
