/* Clocks, in nanoseconds. */
#pragma once

#include <time.h>

#include "base/compiler.h"

static inline uint64_t mw_clock_read(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * MW_SECOND + (uint64_t)now.tv_nsec;
}

/* Comparable between the processes of one machine. */
static inline uint64_t mw_now(void)
{
    return mw_clock_read(CLOCK_MONOTONIC);
}
