/* Is resident memory much more than what is live, and why? */
#include "verdict/rules.h"

#define LEAST_FREE (32 * MW_MIB)

void mw_ask_resident(struct mw_diagnosis *diagnosis)
{
    const uint64_t *parts = diagnosis->process->residency.parts;
    const uint64_t total = mw_residency_total(&diagnosis->process->residency);
    /* Large libraries and our own tables must not hide it. */
    const uint64_t own = total - parts[MW_PART_FILES] - parts[MW_PART_PROBE];
    /* The freed blocks that `check` holds back would pass for free space. */
    if (diagnosis->process->check || parts[MW_PART_FREE_HEAP] < mw_max(LEAST_FREE, own / 8))
        return;
    mw_add_finding(
        diagnosis, "malloc-free-space",
        "give large blocks mappings of their own with MALLOC_MMAP_THRESHOLD_=131072, call "
        "malloc_trim(0), or preload jemalloc.",
        "%s of the %s resident is free space that glibc's malloc keeps between live blocks. "
        "MALLOC_MMAP_THRESHOLD_=131072, malloc_trim or jemalloc would help.",
        mw_bytes(parts[MW_PART_FREE_HEAP]), mw_bytes(total));
}
