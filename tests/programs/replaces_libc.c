/* Replaces functions of libc, as sanitizers and fakers of time do. Nobody should call these. */
#include "common.h"

#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *ret)
{
    _exit(11);
}

size_t strlen(const char *text)
{
    _exit(12);
}

int strcmp(const char *one, const char *other)
{
    _exit(13);
}

HOLDER(hold, 5000)

int main(void)
{
    return !hold();
}
