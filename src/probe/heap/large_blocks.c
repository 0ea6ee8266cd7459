#include "probe/heap/large_blocks.h"

#include "probe/core/lock.h"
#include "probe/core/memory.h"

enum { FIRST_CAPACITY = 8 };

static MW_PER_IMAGE struct mw_shard shards[MW_SHARDS];

uintptr_t mw_large_blocks_address(void)
{
    return (uintptr_t)shards;
}

static struct mw_shard *shard_of(uintptr_t address)
{
    return &shards[mw_mix(address) % MW_SHARDS];
}

static uint32_t home_of(const struct mw_shard *shard, uintptr_t address)
{
    return (uint32_t)((mw_mix(address) >> 32) * shard->capacity >> 32);
}

static uint32_t after(const struct mw_shard *shard, uint32_t at)
{
    return at + 1 == shard->capacity ? 0 : at + 1;
}

/* The slot for `address`, or the free one where it would go. */
static uint32_t find(const struct mw_shard *shard, uintptr_t address)
{
    uint32_t at = home_of(shard, address);
    while (shard->slots[at].address && shard->slots[at].address != address)
        at = after(shard, at);
    return at;
}

/* By a quarter, which keeps a block's cost under 32 bytes. */
static bool grow(struct mw_shard *shard)
{
    const struct mw_shard old = *shard;
    uint32_t capacity = mw_max(FIRST_CAPACITY, old.capacity + old.capacity / 4);
    struct mw_shard_slot *slots = mw_memory_take(capacity * sizeof *slots);
    if (!slots)
        return false;
    shard->slots = slots;
    shard->capacity = capacity;
    for (uint32_t at = 0; at < old.capacity; at++)
        if (old.slots[at].address)
            slots[find(shard, old.slots[at].address)] = old.slots[at];
    mw_memory_give_back(old.slots, old.capacity * sizeof *slots);
    return true;
}

static struct mw_block block_in(const struct mw_shard_slot *slot)
{
    return (struct mw_block){slot->size, slot->site, slot->address != 0};
}

MW_NOINLINE struct mw_block mw_large_blocks_put(uintptr_t address, uint64_t size, uint32_t site)
{
    struct mw_shard *shard = shard_of(address);
    struct mw_block stale = {0};
    if (!mw_lock(&shard->lock, MW_LOCK_BLOCKS))
        return stale;
    if (shard->count * UINT64_C(5) < shard->capacity * UINT64_C(4) || grow(shard)) {
        struct mw_shard_slot *slot = &shard->slots[find(shard, address)];
        stale = block_in(slot);
        *slot = (struct mw_shard_slot){address, size, site};
        mw_poke(shard->count, shard->count + !stale.found);
    }
    mw_unlock(&shard->lock);
    return stale;
}

/* Backward-shift deletion: moves up the slots that a search would no longer reach. */
static void fill_hole(struct mw_shard *shard, uint32_t hole)
{
    for (uint32_t at = after(shard, hole); shard->slots[at].address; at = after(shard, at)) {
        uint32_t home = home_of(shard, shard->slots[at].address);
        bool reachable = hole < at ? hole < home && home <= at : hole < home || home <= at;
        if (!reachable) {
            shard->slots[hole] = shard->slots[at];
            hole = at;
        }
    }
    shard->slots[hole].address = 0;
}

MW_NOINLINE struct mw_block mw_large_blocks_take(uintptr_t address)
{
    struct mw_shard *shard = shard_of(address);
    /* If the block is there, whoever frees it has seen the count that includes it. */
    if (!mw_peek(shard->count) || !mw_lock(&shard->lock, MW_LOCK_BLOCKS))
        return (struct mw_block){0};
    uint32_t at = find(shard, address);
    struct mw_block block = block_in(&shard->slots[at]);
    if (block.found) {
        fill_hole(shard, at);
        mw_poke(shard->count, shard->count - 1);
    }
    mw_unlock(&shard->lock);
    return block;
}

void mw_large_blocks_visit(mw_block_visitor *visit, void *context)
{
    for (const struct mw_shard *shard = shards; shard < shards + MW_SHARDS; shard++)
        for (uint32_t at = 0; at < shard->capacity; at++)
            if (shard->slots[at].address)
                visit(shard->slots[at].address, block_in(&shard->slots[at]), context);
}
