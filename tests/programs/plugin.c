/* A library to load and unload. NAME and SIZE tell its copies apart. */
#include "common.h"

SITE void *NAME(void)
{
    volatile char padding[SIZE];
    padding[0] = 0;
    return KEEP(malloc(SIZE));
}

void *entry(void)
{
    return KEEP(NAME());
}
