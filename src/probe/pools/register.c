#include "probe/pools/register.h"

#include <string.h>

#include "probe/lock.h"
#include "probe/memory.h"
#include "probe/pools/pool.h"
#include "probe/ranges.h"

struct entry {
    struct mw_range range;
    struct mw_pool *pool;
    struct mw_ledger_entry *record;
    uintptr_t owner;
};

static uint64_t stamps;

uint64_t mw_register_stamp(void)
{
    return __atomic_add_fetch(&stamps, 1, __ATOMIC_ACQ_REL);
}

static uintptr_t end_of(uintptr_t start, uint64_t size)
{
    return start + mw_min(size, UINTPTR_MAX - start);
}

static struct entry *above(const struct mw_register *set, uintptr_t address)
{
    return (struct entry *)mw_ranges_above(set->root, address);
}

static struct entry *at(const struct mw_register *set, uintptr_t address)
{
    struct entry *entry = above(set, address);
    return entry && entry->range.start == address ? entry : NULL;
}

static void drop(struct mw_register *set, struct entry *entry)
{
    mw_ranges_remove(&set->root, &entry->range);
    mw_pool_close(entry->pool, entry->record);
    entry->range.lower = set->spare;
    set->spare = &entry->range;
}

/* Of a freed block that is used again in part, the larger remainder stays. */
static bool trim(struct entry *entry, uintptr_t start, uintptr_t end)
{
    struct mw_range *range = &entry->range;
    const uint64_t before = start - mw_min(start, range->start);
    const uint64_t after = range->end - mw_min(end, range->end);
    if (entry->record->kind != MW_ENTRY_FREED || (!before && !after))
        return false;
    if (before > after)
        range->end = start;
    else
        range->start = end;
    entry->record->extent = range->end - range->start;
    entry->record->address = range->start;
    return true;
}

static void clear(struct mw_register *set, uintptr_t start, uintptr_t end, uint64_t stamp)
{
    struct entry *entry;
    for (uintptr_t next = start; next < end && (entry = above(set, next));) {
        if (entry->range.start >= end)
            break;
        next = entry->range.end;
        if (entry->range.stamp < stamp && !trim(entry, start, end))
            drop(set, entry);
    }
}

void mw_register_add(struct mw_register *set, struct mw_pool *pool, struct mw_piece piece)
{
    const uintptr_t end =
        end_of(piece.address, piece.kind == MW_ENTRY_HANDLE ? 1 : mw_max(piece.extent, 1));
    if (end == piece.address || !mw_lock(&set->lock))
        return;
    clear(set, piece.address, end, MW_ANY_STAMP);
    set->spare = set->spare ?: mw_memory_take(sizeof(struct entry));
    struct entry *entry = (struct entry *)set->spare;
    struct mw_ledger_entry *record = entry ? mw_pool_open(pool, piece) : NULL;
    if (record) {
        set->spare = entry->range.lower;
        *entry =
            (struct entry){{piece.address, end, mw_acquire(stamps)}, pool, record, piece.owner};
        mw_ranges_insert(&set->root, &entry->range);
    }
    mw_unlock(&set->lock);
}

uint64_t mw_register_remove(struct mw_register *set, uintptr_t address, uint64_t stamp)
{
    if (!mw_lock(&set->lock))
        return 0;
    struct entry *entry = at(set, address);
    const bool is_found = entry && entry->range.stamp < stamp;
    const uint64_t extent = is_found ? entry->record->extent : 0;
    if (is_found)
        drop(set, entry);
    mw_unlock(&set->lock);
    return extent;
}

void mw_register_remove_range(struct mw_register *set, uintptr_t start, uint64_t size,
                              uint64_t stamp)
{
    if (!mw_peek(set->root) || !mw_lock(&set->lock))
        return;
    clear(set, start, end_of(start, size), stamp);
    mw_unlock(&set->lock);
}

static struct mw_piece span_of(uintptr_t start, uintptr_t end)
{
    return (struct mw_piece){MW_ENTRY_JOINING_REGION, start, end - start, end - start};
}

void mw_register_cut(struct mw_register *set, uintptr_t start, uint64_t size)
{
    const uintptr_t end = end_of(start, size);
    if (end == start || !mw_lock(&set->lock))
        return;
    const struct entry *first = above(set, start);
    const struct entry *last = above(set, end - 1);
    struct mw_pool *pool = first ? first->pool : NULL;
    const uintptr_t low = first ? mw_min(first->range.start, start) : start;
    const uintptr_t high = last && last->range.start < end ? last->range.end : end;
    clear(set, start, end, MW_ANY_STAMP);
    mw_unlock(&set->lock);
    if (low < start)
        mw_register_add(set, pool, span_of(low, start));
    if (end < high)
        mw_register_add(set, pool, span_of(end, high));
}

void mw_register_remove_owned(struct mw_register *set, uintptr_t owner, uint64_t stamp)
{
    if (!owner || !mw_lock(&set->lock))
        return;
    struct entry *entry;
    for (uintptr_t next = 0; (entry = above(set, next));) {
        next = entry->range.end;
        if (entry->owner == owner && entry->range.stamp < stamp)
            drop(set, entry);
    }
    mw_unlock(&set->lock);
}

void mw_register_vacate(struct mw_register *set, uintptr_t address, uint32_t site)
{
    if (!mw_lock(&set->lock))
        return;
    struct entry *entry = at(set, address);
    if (entry && entry->record->kind == MW_ENTRY_BLOCK)
        mw_pool_vacate(entry->pool, entry->record, site);
    mw_unlock(&set->lock);
}

void mw_register_label(struct mw_register *set, uintptr_t address, const char *label)
{
    if (!mw_lock(&set->lock))
        return;
    struct entry *entry = at(set, address);
    if (entry)
        *(char *)mempcpy(entry->record->label, label, strnlen(label, MW_LABEL_SIZE - 1)) = '\0';
    mw_unlock(&set->lock);
}
