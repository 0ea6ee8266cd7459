#include "probe/check/guard.h"

#include <sys/mman.h>

#include "base/procfs.h"
#include "probe/check/state.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/core/sys.h"

/* Slots are powers of two, from two of the smallest pages up, and each size has its own range of
 * addresses. */
enum { LEAST_ORDER = 13, ORDERS = 18, RANGE_ORDER = 32, MOST_SLOTS = 1 << 16 };

enum { LEAST_ALIGNMENT = 16, FRONT_ZONE = 16, FAIR_SHARE = 8 };

struct slot {
    struct mw_known_block block;
    uint32_t image;
    uint32_t next; /* in the queue of freed slots */
};

struct mw_guard_area mw_guard_area;

static struct {
    uint32_t lock;
    uint64_t budget;
    uint64_t live;
    struct range {
        struct slot *slots;
        uint32_t used;
        uint32_t freed;
        uint32_t oldest;
        uint32_t latest;
    } ranges[ORDERS];
} guard;

/* A quarter of the limit on mappings is left to the program. */
static void reserve_area(void)
{
    char text[32];
    mw_sys_read_text("/proc/sys/vm/max_map_count", text, sizeof text);
    const uintptr_t size = (uintptr_t)ORDERS << RANGE_ORDER;
    const long start =
        mw_syscall(mmap, 0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (start < 0)
        return;
    guard.budget = mw_min(mw_proc_number(text, "") ?: 65530, 2 * MOST_SLOTS) * 3 / 8;
    mw_guard_area = (struct mw_guard_area){(uintptr_t)start, size};
}

void mw_guard_reset(void)
{
    guard.lock = 0;
    if (mw_checker.guards && !mw_guard_area.size)
        reserve_area();
}

static uintptr_t guard_page_of(const struct mw_known_block *block)
{
    return mw_round_up(block->start + block->size, mw_page_size());
}

static uintptr_t first_page_of(const struct mw_known_block *block)
{
    return mw_page_start(block->start - FRONT_ZONE);
}

/* A freed slot stays closed for as long as there are others. */
static struct slot *take_slot(unsigned order)
{
    struct range *range = &guard.ranges[order - LEAST_ORDER];
    const uint32_t capacity = (uint32_t)mw_min(MOST_SLOTS, UINT64_C(1) << (RANGE_ORDER - order));
    if (!range->slots && !(range->slots = mw_memory_take(capacity * sizeof *range->slots)))
        return NULL;
    if (range->used < capacity) {
        mw_publish(range->used, range->used + 1); /* slot_at reads `slots` without the lock */
        return &range->slots[range->used - 1];
    }
    if (!range->freed)
        return NULL;
    struct slot *slot = &range->slots[range->oldest];
    range->oldest = slot->next;
    range->freed--;
    return slot;
}

/* As the budget runs low, only sites with few live blocks get guards. */
static bool deserves_guard(uint32_t site)
{
    const int64_t siblings = mw_peek(mw_site_at(site)->blocks);
    return guard.live < guard.budget / 4 ||
           (guard.live < guard.budget &&
            siblings < FAIR_SHARE / (guard.live < guard.budget / 2 ? 1 : FAIR_SHARE));
}

void *mw_guard_allocate(size_t size, size_t alignment, uint32_t site, enum mw_allocator allocator)
{
    alignment = mw_max(alignment, LEAST_ALIGNMENT);
    if (size > MW_GIB / 2 || alignment > mw_page_size() || !deserves_guard(site) ||
        !mw_lock(&guard.lock, MW_LOCK_GUARD))
        return NULL;
    const size_t span = mw_round_up(size, alignment);
    const unsigned order =
        mw_max(LEAST_ORDER, 64 - (unsigned)__builtin_clzl(span + FRONT_ZONE + mw_page_size() - 1));
    struct slot *slot = take_slot(order);
    char *block = NULL;
    if (slot) {
        const uintptr_t end =
            mw_guard_area.start + ((uintptr_t)(order - LEAST_ORDER) << RANGE_ORDER) +
            ((uintptr_t)(slot - guard.ranges[order - LEAST_ORDER].slots + 1) << order) -
            mw_page_size();
        const struct mw_known_block fresh = {
            end - span, size, site, MW_NO_SITE, (uint8_t)allocator, MW_IN_LIVE_BLOCK};
        if (mw_syscall(mprotect, first_page_of(&fresh), end - first_page_of(&fresh),
                       PROT_READ | PROT_WRITE) == 0) {
            *slot = (struct slot){fresh, mw_local.image};
            block = (char *)fresh.start;
            guard.live++;
            mw_checker.ledger->guarded_calls++;
        }
    }
    mw_unlock(&guard.lock);
    if (block) {
        memset(block - FRONT_ZONE, MW_POISON, FRONT_ZONE);
        memset(block + size, MW_POISON, span - size);
    }
    return block;
}

static struct slot *slot_at(uintptr_t address, struct range **range_ret)
{
    const uintptr_t offset = address - mw_guard_area.start;
    struct range *range = *range_ret = &guard.ranges[offset >> RANGE_ORDER];
    const uintptr_t number =
        offset % (UINT64_C(1) << RANGE_ORDER) >> (LEAST_ORDER + (offset >> RANGE_ORDER));
    return number < mw_acquire(range->used) && range->slots[number].block.start
               ? &range->slots[number]
               : NULL;
}

bool mw_guard_find(uintptr_t address, struct mw_known_block *ret)
{
    struct range *range;
    const struct slot *slot = mw_is_guarded(address) ? slot_at(address, &range) : NULL;
    if (!slot)
        return false;
    *ret = slot->block;
    if (slot->image != mw_peek(mw_gate.image))
        ret->site = ret->free_site = MW_NO_SITE;
    return true;
}

void mw_guard_check(const struct mw_known_block *block, uint32_t site)
{
    const uintptr_t zones[2][2] = {{block->start + block->size, guard_page_of(block)},
                                   {block->start - FRONT_ZONE, block->start}};
    for (size_t i = 0; i < mw_countof(zones); i++) {
        const uintptr_t change =
            zones[i][0] +
            mw_first_change((const char *)zones[i][0], zones[i][1] - zones[i][0], MW_POISON_WORD);
        if (change < zones[i][1])
            mw_misuse_note(MW_STRAY_WRITE, NULL, site, change, 0, block);
    }
}

void mw_guard_release(uintptr_t start, uint32_t free_site)
{
    struct range *range;
    struct slot *slot = slot_at(start, &range);
    if (!slot || !mw_lock(&guard.lock, MW_LOCK_GUARD))
        return;
    if (slot->block.place == MW_IN_LIVE_BLOCK) {
        const uintptr_t first = first_page_of(&slot->block);
        mw_syscall(mmap, first, guard_page_of(&slot->block) - first, PROT_NONE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
        slot->block.place = MW_IN_FREED_BLOCK;
        slot->block.free_site = free_site;
        slot->block.site = slot->image == mw_local.image ? slot->block.site : MW_NO_SITE;
        slot->image = mw_local.image;
        const uint32_t number = (uint32_t)(slot - range->slots);
        *(range->freed++ ? &range->slots[range->latest].next : &range->oldest) = number;
        range->latest = number;
        guard.live--;
    }
    mw_unlock(&guard.lock);
}
