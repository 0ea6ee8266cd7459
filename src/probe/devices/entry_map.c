#include "probe/devices/entry_map.h"

#include <string.h>

#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/core/ranges.h"

struct node {
    struct mw_range range;
    struct mw_pool *pool;
    struct mw_ledger_entry *entry;
    uintptr_t owner;
};

static uint64_t stamps;

uint64_t mw_entry_stamp(void)
{
    /* Acquiring keeps this before the free that follows it. */
    return __atomic_add_fetch(&stamps, 1, __ATOMIC_ACQ_REL);
}

static uintptr_t end_of(uintptr_t start, uint64_t size)
{
    return start + mw_min(size, UINTPTR_MAX - start);
}

static struct node *above(const struct mw_entry_map *map, uintptr_t address)
{
    return (struct node *)mw_ranges_above(map->root, address);
}

static struct node *at(const struct mw_entry_map *map, uintptr_t address)
{
    struct node *node = above(map, address);
    return node && node->range.start == address ? node : NULL;
}

static void drop(struct mw_entry_map *map, struct node *node)
{
    mw_ranges_remove(&map->root, &node->range);
    mw_entry_close(node->pool, node->entry);
    node->range.lower = map->spare;
    map->spare = &node->range;
}

/* Of a freed block that is used again in part, the larger remainder stays. */
static bool trim(struct node *node, uintptr_t start, uintptr_t end)
{
    struct mw_range *range = &node->range;
    const uint64_t before = start - mw_min(start, range->start);
    const uint64_t after = range->end - mw_min(end, range->end);
    if (node->entry->kind != MW_ENTRY_FREED || (!before && !after))
        return false;
    if (before > after)
        range->end = start;
    else
        range->start = end;
    node->entry->extent = range->end - range->start;
    node->entry->address = range->start;
    return true;
}

static void clear(struct mw_entry_map *map, uintptr_t start, uintptr_t end, uint64_t stamp)
{
    struct node *node;
    for (uintptr_t next = start; next < end && (node = above(map, next));) {
        if (node->range.start >= end)
            break;
        next = node->range.end;
        if (node->range.stamp < stamp && !trim(node, start, end))
            drop(map, node);
    }
}

void mw_entry_map_add(struct mw_entry_map *map, struct mw_pool *pool, struct mw_new_entry fields)
{
    const uintptr_t end =
        end_of(fields.address, fields.kind == MW_ENTRY_HANDLE ? 1 : mw_max(fields.extent, 1));
    if (end == fields.address || !mw_lock(&map->lock, MW_LOCK_ENTRY_MAP))
        return;
    clear(map, fields.address, end, MW_ANY_STAMP);
    map->spare = map->spare ?: mw_memory_take(sizeof(struct node));
    struct node *node = (struct node *)map->spare;
    struct mw_ledger_entry *entry = node ? mw_entry_open(pool, fields) : NULL;
    if (entry) {
        map->spare = node->range.lower;
        *node = (struct node){{fields.address, end, mw_acquire(stamps)}, pool, entry, fields.owner};
        mw_ranges_insert(&map->root, &node->range);
    }
    mw_unlock(&map->lock);
}

uint64_t mw_entry_map_remove(struct mw_entry_map *map, uintptr_t address, uint64_t stamp)
{
    if (!mw_lock(&map->lock, MW_LOCK_ENTRY_MAP))
        return 0;
    struct node *node = at(map, address);
    const bool is_found = node && node->range.stamp < stamp;
    const uint64_t extent = is_found ? node->entry->extent : 0;
    if (is_found)
        drop(map, node);
    mw_unlock(&map->lock);
    return extent;
}

void mw_entry_map_remove_range(struct mw_entry_map *map, uintptr_t start, uint64_t size,
                               uint64_t stamp)
{
    if (!mw_peek(map->root) || !mw_lock(&map->lock, MW_LOCK_ENTRY_MAP))
        return;
    clear(map, start, end_of(start, size), stamp);
    mw_unlock(&map->lock);
}

static struct mw_new_entry region_of(uintptr_t start, uintptr_t end)
{
    return (struct mw_new_entry){MW_ENTRY_JOINING_REGION, start, end - start, end - start};
}

void mw_entry_map_cut(struct mw_entry_map *map, uintptr_t start, uint64_t size)
{
    const uintptr_t end = end_of(start, size);
    if (end == start || !mw_lock(&map->lock, MW_LOCK_ENTRY_MAP))
        return;
    const struct node *first = above(map, start);
    const struct node *last = above(map, end - 1);
    struct mw_pool *pool = first ? first->pool : NULL;
    const uintptr_t low = first ? mw_min(first->range.start, start) : start;
    const uintptr_t high = last && last->range.start < end ? last->range.end : end;
    clear(map, start, end, MW_ANY_STAMP);
    mw_unlock(&map->lock);
    if (low < start)
        mw_entry_map_add(map, pool, region_of(low, start));
    if (end < high)
        mw_entry_map_add(map, pool, region_of(end, high));
}

void mw_entry_map_remove_owned(struct mw_entry_map *map, uintptr_t owner, uint64_t stamp)
{
    if (!owner || !mw_lock(&map->lock, MW_LOCK_ENTRY_MAP))
        return;
    struct node *node;
    for (uintptr_t next = 0; (node = above(map, next));) {
        next = node->range.end;
        if (node->owner == owner && node->range.stamp < stamp)
            drop(map, node);
    }
    mw_unlock(&map->lock);
}

void mw_entry_map_mark_freed(struct mw_entry_map *map, uintptr_t address, uint32_t site)
{
    if (!mw_lock(&map->lock, MW_LOCK_ENTRY_MAP))
        return;
    struct node *node = at(map, address);
    if (node && node->entry->kind == MW_ENTRY_BLOCK)
        mw_entry_mark_freed(node->pool, node->entry, site);
    mw_unlock(&map->lock);
}

void mw_entry_map_label(struct mw_entry_map *map, uintptr_t address, const char *label)
{
    if (!mw_lock(&map->lock, MW_LOCK_ENTRY_MAP))
        return;
    struct node *node = at(map, address);
    if (node)
        *(char *)mempcpy(node->entry->label, label, strnlen(label, MW_LABEL_SIZE - 1)) = '\0';
    mw_unlock(&map->lock);
}

void mw_pool_hand_out(struct mw_pool *pool, struct mw_new_entry block, struct mw_origin origin)
{
    block.kind = MW_ENTRY_BLOCK;
    block.extent = mw_max(block.extent, block.size);
    block.site = mw_site_of_caller(&pool->domain, origin);
    mw_entry_map_add(&pool->blocks, pool, block);
}

void mw_pool_take_back(struct mw_pool *pool, uintptr_t address, struct mw_origin origin)
{
    if (mw_peek(pool->ledger->fill.held_bytes))
        mw_entry_map_mark_freed(&pool->blocks, address, mw_site_of_caller(&pool->domain, origin));
    else
        mw_entry_map_remove(&pool->blocks, address, MW_ANY_STAMP);
}

void mw_pools_lose_range(uintptr_t start, uint64_t size, uint64_t stamp)
{
    for (struct mw_pool *pool = mw_pools_first(); pool; pool = pool->next) {
        if (!mw_peek(pool->ledger->fill.peak_held_bytes))
            continue;
        mw_entry_map_remove_range(&pool->blocks, start, size, stamp);
        mw_entry_map_remove_range(&pool->regions, start, size, stamp);
    }
}
