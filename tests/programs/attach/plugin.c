#include <stdlib.h>

long *box(long value)
{
    long *boxed = malloc(sizeof *boxed);
    *boxed = value;
    return boxed;
}
