/* Replaces only the basic operators, and relies on the others calling them. */
#include "common.h"

#include <new>

static int live;

void *operator new(size_t size)
{
    live++;
    return (char *)malloc(size + 16) + 16;
}

void operator delete(void *block) noexcept
{
    live--;
    free((char *)block - 16);
}

SITE static char *target()
{
    return KEEP(new char[1218]);
}

int main()
{
    delete[] KEEP(new (std::nothrow) char[5000]);
    delete KEEP(new long);
    target();
    return KEEP(live) != 1;
}
