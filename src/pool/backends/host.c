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
    /* Mapping over the pages also takes them out of the kernel's commit charge. That can fail at
     * vm.max_map_count, and then madvise at least frees them. */
    if (mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
        madvise(start, size, MADV_DONTNEED);
}

bool mw_backend_host(struct memwhy_pool *pool)
{
    /* Under RLIMIT_AS, a pool with no limit would reserve addresses that the program needs. */
    struct rlimit addresses;
    const bool may_reserve = pool->options.limit || (getrlimit(RLIMIT_AS, &addresses) == 0 &&
                                                     addresses.rlim_cur == RLIM_INFINITY);
    const size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    pool->backend = (struct memwhy_pool_backend){acquire, release, may_reserve ? reserve : NULL,
                                                 release, map,     unmap};
    pool->backend.address_space = pool->options.limit ?: 2 * physical;
    pool->backend.granularity = 256 * MW_KIB; /* each unmapped hole adds two kernel mappings */
    return true;
}
