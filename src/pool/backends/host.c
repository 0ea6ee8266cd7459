/* Anonymous mappings. A page costs nothing until it is touched. */
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pool/internal.h"

static void *map_anywhere(size_t size, int protection)
{
    void *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static void *acquire(MW_UNUSED void *context, size_t size)
{
    return map_anywhere(size, PROT_READ | PROT_WRITE);
}

static void release(MW_UNUSED void *context, void *start, size_t size)
{
    munmap(start, size);
}

static void *reserve(MW_UNUSED void *context, size_t size)
{
    return map_anywhere(size, PROT_NONE);
}

static bool map(MW_UNUSED void *context, void *start, size_t size)
{
    return mprotect(start, size, PROT_READ | PROT_WRITE) == 0;
}

static void unmap(MW_UNUSED void *context, void *start, size_t size)
{
    /* Only a new mapping also ends the commitment. That fails if there are too many. */
    if (mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        madvise(start, size, MADV_DONTNEED);
}

bool mw_backend_host(struct memwhy_pool *pool)
{
    /* Under a limit on addresses, a reservation would take them from the rest of the program. */
    struct rlimit addresses;
    const bool may_reserve = pool->options.limit || (getrlimit(RLIMIT_AS, &addresses) == 0 &&
                                                     addresses.rlim_cur == RLIM_INFINITY);
    pool->backend = (struct memwhy_pool_backend){
        acquire,
        release,
        may_reserve ? reserve : NULL,
        release,
        map,
        unmap,
        .address_space = pool->options.limit
                             ?: 2 * (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE),
        .granularity = 256 * MW_KIB, /* each hole that is given back takes two kernel mappings */
    };
    return true;
}
