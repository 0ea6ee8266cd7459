#include "probe/check/lookup.h"

#include "probe/check/guard.h"
#include "probe/check/quarantine.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/core/sys.h"
#include "probe/heap/blocks.h"
#include "probe/unwind/modules.h"
#include "probe/unwind/walk.h"

static MW_PER_IMAGE struct large {
    uint32_t lock;
    struct mw_range *root;
} large;

static void remove_range(struct mw_range *range)
{
    mw_ranges_remove(&large.root, range);
    mw_memory_give_back(range, sizeof *range);
}

void mw_lookup_add_large(uintptr_t start, size_t size, uint32_t site)
{
    struct mw_range *range = mw_memory_take(sizeof *range);
    if (!range || !mw_lock(&large.lock, MW_LOCK_LARGE_RANGES))
        return;
    for (struct mw_range *stale;
         (stale = mw_ranges_above(large.root, start)) && stale->start < start + size;)
        remove_range(stale);
    *range = (struct mw_range){start, start + size, .site = site};
    mw_ranges_insert(&large.root, range);
    mw_unlock(&large.lock);
}

void mw_lookup_remove_large(uintptr_t start)
{
    if (!mw_lock(&large.lock, MW_LOCK_LARGE_RANGES))
        return;
    struct mw_range *range = mw_ranges_above(large.root, start);
    if (range && range->start == start)
        remove_range(range);
    mw_unlock(&large.lock);
}

const struct mw_range *mw_lookup_large_above(uintptr_t address)
{
    return mw_ranges_above(large.root, address);
}

bool mw_lookup_live(uintptr_t address, struct mw_known_block *ret)
{
    if (mw_is_guarded(address))
        return mw_guard_find(address, ret) && ret->place == MW_IN_LIVE_BLOCK;
    uintptr_t start = 0;
    struct mw_block block = mw_blocks_at_or_below(address, &start);
    if (!block.found || address - start >= block.size + mw_zone_size(block.size)) {
        if (!mw_peek(large.root) || !mw_lock(&large.lock, MW_LOCK_LARGE_RANGES))
            return false;
        const struct mw_range *range =
            mw_ranges_above(large.root, address - mw_min(address, MW_LARGEST_ZONE));
        block = range && range->start <= address
                    ? (struct mw_block){range->end - range->start, range->site, true}
                    : (struct mw_block){0};
        start = block.found ? range->start : 0;
        mw_unlock(&large.lock);
    }
    *ret = (struct mw_known_block){start, block.size, block.site, .place = MW_IN_LIVE_BLOCK};
    return block.found;
}

bool mw_is_on_own_stack(uintptr_t address)
{
    const struct mw_walker *walker = mw_local.walker;
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    enum { LARGEST_STACK = 64 << 20 };
    return walker && address >= here && address < walker->stack_high &&
           walker->stack_high - here < LARGEST_STACK;
}

struct mw_known_block mw_lookup_any(uintptr_t address)
{
    struct mw_known_block block;
    struct mw_object object;
    if (mw_guard_find(address, &block) || mw_lookup_live(address, &block) ||
        mw_quarantine_find(address, &block))
        return block;
    return (struct mw_known_block){.place = mw_is_on_own_stack(address) ? MW_ON_STACK
                                            : !mw_sys_readable(address & -(uintptr_t)8)
                                                ? MW_UNMAPPED
                                            : mw_modules_find(address, &object) ? MW_IN_STATIC_DATA
                                                                                : MW_ELSEWHERE};
}
