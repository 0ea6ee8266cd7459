/* Brings its own allocator. */
#include "common.h"

static _Alignas(16) char arena[8 * MIB];
static size_t used;

void *malloc(size_t size)
{
    used += (size + 15) & -16;
    return arena + used - ((size + 15) & -16);
}

void *calloc(size_t count, size_t size)
{
    return KEEP(&malloc)(count * size);
}

void *realloc(void *old, size_t size)
{
    return old ? memmove(malloc(size), old, size) : malloc(size);
}

void free(void *block)
{
}

int main(void)
{
    char *block = reallocarray(KEEP(malloc(100)), 1000, 1000);
    CHECK(block >= arena && block < arena + sizeof arena);
    return puts("done") < 0;
}
