#include "probe/heap/library_heaps.h"

#include "probe/core/lock.h"
#include "probe/core/memory.h"

_Static_assert(MW_HEAP_COUNT <= MW_MOST_LIBRARY_HEAPS + 1, "the header has a total for each");

static const char *const domain_names[MW_HEAP_COUNT] = {
    [MW_ARROWS_HEAP] = "arrow",
    [MW_DUCKDBS_HEAP] = "heap:duckdb",
    [MW_POLARS_HEAP] = "heap:polars",
    [MW_PYTHONS_HEAP] = "heap:python",
    [MW_JEMALLOCS_HEAP] = "heap:jemalloc",
    [MW_MIMALLOCS_HEAP] = "heap:mimalloc",
};

static MW_PER_IMAGE struct {
    uint32_t lock;
    struct mw_domain *domains[MW_HEAP_COUNT];
} heaps;

struct mw_domain *mw_library_domain(enum mw_library_heap heap)
{
    return heap == MW_MALLOCS_HEAP ? &mw_heap : mw_acquire(heaps.domains[heap]);
}

MW_NOINLINE struct mw_domain *mw_library_domain_create(enum mw_library_heap heap)
{
    if (!mw_lock(&heaps.lock, MW_LOCK_POOLS))
        return NULL;
    struct mw_domain *domain = heaps.domains[heap] ? NULL : mw_memory_take(sizeof *domain);
    if (domain && mw_domain_init(domain, domain_names[heap])) {
        domain->timeline.total_in_header = &mw_header->library_bytes[heap - 1];
        /* Publishes the domain to mw_library_domain. */
        mw_publish(heaps.domains[heap], domain);
    }
    mw_unlock(&heaps.lock);
    return heaps.domains[heap];
}
