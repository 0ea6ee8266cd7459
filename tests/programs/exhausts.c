/* Allocates blocks of argv[1] bytes until that fails, and says how many mebibytes it got. */
#include "common.h"

SITE static long fill(size_t size)
{
    long total = 0;
    while (KEEP(malloc(size)))
        total += size;
    return total;
}

int main(int argc, char **argv)
{
    long total = fill(atol(argv[1]));
    CHECK(errno == ENOMEM);
    dprintf(1, "%ld\n", total / MIB);
    return 3;
}
