#include "probe/heap/mappings.h"

#include "probe/core/failure.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/core/ranges.h"
#include "probe/core/stacks.h"

static const char *const domain_names[] = {
    [MW_MAPPING_USABLE] = "mmap",
    [MW_MAPPING_RESERVED] = "mmap-reserved",
    [MW_MAPPING_SHARED] = "shared",
    [MW_MAPPING_BREAK] = "brk",
};

/* One lock serves, since the kernel makes these calls take turns as well. */
static MW_PER_IMAGE struct mappings {
    struct mw_domain domains[mw_countof(domain_names)];
    struct mw_range *root;
    uint64_t stamp;
    uint32_t lock;
} mappings;

uint64_t mw_mappings_stamp(void)
{
    /* Acquiring keeps this read before the unmapping that follows it. */
    return mw_acquire(mappings.stamp);
}

/* The walk is done with the lock released. Fails if there is nothing to charge. */
static bool find_site(enum mw_mapping_kind kind, struct mw_origin origin, uint32_t *ret)
{
    if (kind == MW_MAPPING_OTHER || !mw_lock(&mappings.lock, MW_LOCK_MAPPINGS))
        return false;
    struct mw_domain *domain = &mappings.domains[kind];
    bool exists = domain->ledger || mw_domain_init(domain, domain_names[kind]);
    mw_unlock(&mappings.lock);
    if (exists)
        *ret = mw_site_of_caller(domain, origin);
    return exists;
}

static void apply(enum mw_mapping_kind kind, uint32_t site, struct mw_change change)
{
    mw_count(&mappings.domains[kind], site, change);
    const uint64_t bytes = (uint64_t)mappings.domains[kind].ledger->bytes;
    if (kind == MW_MAPPING_USABLE)
        mw_poke(mw_header->mmap_bytes, bytes);
    else if (kind == MW_MAPPING_BREAK)
        mw_poke(mw_header->break_bytes, bytes);
    else if (kind == MW_MAPPING_SHARED && change.is_call)
        mw_poke(mw_header->shared_allocated, mw_header->shared_allocated + (uint64_t)change.bytes);
}

static bool keep(struct mw_range contents)
{
    struct mw_range *range = mw_memory_take(sizeof *range);
    if (range) {
        *range = contents;
        mw_ranges_insert(&mappings.root, range);
    }
    return range;
}

static void add_range(uintptr_t start, uintptr_t end, enum mw_mapping_kind kind, uint32_t site)
{
    mw_poke(mw_header->tables.ranges, (uintptr_t)&mappings.root);
    mw_publish(mappings.stamp, mappings.stamp + 1);
    if (keep((struct mw_range){
            .start = start, .end = end, .stamp = mappings.stamp, .site = site, .kind = kind}))
        apply(kind, site, mw_allocation(end - start));
}

/* Takes [start, end), which lies inside `range`, out of it. */
static void cut(struct mw_range *range, uintptr_t start, uintptr_t end)
{
    mw_assert(range->start <= start && start < end && end <= range->end);
    struct mw_range upper = *range;
    struct mw_change change = {.bytes = -(int64_t)(end - start)};
    if (start > range->start) {
        range->end = start;
        upper.start = end;
        change.blocks = upper.start < upper.end && keep(upper);
    } else if (end < range->end) {
        range->start = end;
    } else {
        mw_ranges_remove(&mappings.root, range);
        mw_memory_give_back(range, sizeof *range);
        change.blocks = -1;
    }
    apply(upper.kind, upper.site, change);
}

/* Finds the next range that meets [*start, end), and narrows *start and *end_ret to the overlap. */
static struct mw_range *next_overlap(uintptr_t *start, uintptr_t end, uintptr_t *end_ret)
{
    struct mw_range *range = *start < end ? mw_ranges_above(mappings.root, *start) : NULL;
    if (!range || range->start >= end)
        return NULL;
    *start = mw_max(*start, range->start);
    *end_ret = mw_min(end, range->end);
    return range;
}

static uintptr_t page_end(uintptr_t start, size_t size)
{
    return mw_round_up(start + size, mw_page_size());
}

static void remove_ranges(uintptr_t start, uintptr_t end, uint64_t stamp)
{
    struct mw_range *range;
    for (uintptr_t stop; (range = next_overlap(&start, end, &stop)); start = stop)
        if (range->stamp <= stamp)
            cut(range, start, stop);
}

uint32_t mw_mappings_add(uintptr_t start, size_t size, enum mw_mapping_kind kind,
                         struct mw_origin origin)
{
    uint32_t site = 0;
    bool charged = find_site(kind, origin, &site);
    if (!mw_lock(&mappings.lock, MW_LOCK_MAPPINGS))
        return site;
    remove_ranges(start, page_end(start, size), UINT64_MAX);
    if (charged)
        add_range(start, start + size, kind, site);
    mw_unlock(&mappings.lock);
    return site;
}

void mw_mappings_remove(uintptr_t start, size_t size, uint64_t stamp)
{
    if (!mw_lock(&mappings.lock, MW_LOCK_MAPPINGS))
        return;
    remove_ranges(start, page_end(start, size), stamp);
    mw_unlock(&mappings.lock);
}

enum mw_mapping_kind mw_mappings_kind_at(uintptr_t address)
{
    if (!mw_lock(&mappings.lock, MW_LOCK_MAPPINGS))
        return MW_MAPPING_OTHER;
    const struct mw_range *range = mw_ranges_above(mappings.root, address);
    enum mw_mapping_kind kind = range && range->start <= address ? range->kind : MW_MAPPING_OTHER;
    mw_unlock(&mappings.lock);
    return kind;
}

size_t mw_mappings_size_at(uintptr_t start)
{
    if (!mw_lock(&mappings.lock, MW_LOCK_MAPPINGS))
        return 0;
    const struct mw_range *range = mw_ranges_above(mappings.root, start);
    const size_t size = range && range->start == start ? range->end - start : 0;
    mw_unlock(&mappings.lock);
    return size;
}

static bool would_change(const struct mw_range *range, enum mw_mapping_kind kind)
{
    return range->kind == (kind == MW_MAPPING_USABLE ? MW_MAPPING_RESERVED : MW_MAPPING_USABLE);
}

/* Most calls of mprotect change no range's kind, and should cost no walk. */
static bool holds_other_kind(uintptr_t start, uintptr_t end, enum mw_mapping_kind kind)
{
    if (!mw_lock(&mappings.lock, MW_LOCK_MAPPINGS))
        return false;
    const struct mw_range *range;
    for (uintptr_t stop; (range = next_overlap(&start, end, &stop)) && !would_change(range, kind);)
        start = stop;
    mw_unlock(&mappings.lock);
    return range;
}

void mw_mappings_convert(uintptr_t start, size_t size, enum mw_mapping_kind kind,
                         struct mw_origin origin)
{
    uintptr_t end = page_end(start, size);
    uint32_t site = 0;
    if (!holds_other_kind(start, end, kind) || !find_site(kind, origin, &site) ||
        !mw_lock(&mappings.lock, MW_LOCK_MAPPINGS))
        return;
    struct mw_range *range;
    for (uintptr_t stop; (range = next_overlap(&start, end, &stop)); start = stop) {
        if (would_change(range, kind)) {
            cut(range, start, stop);
            add_range(start, stop, kind, site);
        }
    }
    mw_unlock(&mappings.lock);
}

void mw_mappings_note_failure(size_t size, enum mw_mapping_kind kind, struct mw_origin origin)
{
    uint32_t site = 0;
    if (find_site(kind, origin, &site))
        mw_failure_note(&mappings.domains[kind], site, size);
}
