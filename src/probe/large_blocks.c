#include "probe/large_blocks.h"

#include <string.h>

#include "probe/lock.h"
#include "probe/memory.h"

enum { SHARDS = 64, FIRST_CAPACITY = 8 };

struct __attribute__((packed, aligned(4))) entry {
    uintptr_t address; /* 0 if the entry is free */
    uint64_t size;
    uint32_t site;
};

static struct shard {
    _Alignas(64) uint32_t lock;
    uint32_t count;
    uint32_t capacity;
    struct entry *entries;
} shards[SHARDS];

void mw_large_blocks_reset(void)
{
    memset(shards, 0, sizeof shards);
}

static struct shard *shard_of(uintptr_t address)
{
    return &shards[mw_mix(address) % SHARDS];
}

static uint32_t home_of(const struct shard *shard, uintptr_t address)
{
    return (uint32_t)((mw_mix(address) >> 32) * shard->capacity >> 32);
}

static uint32_t after(const struct shard *shard, uint32_t at)
{
    return at + 1 == shard->capacity ? 0 : at + 1;
}

/* The entry for `address`, or the free one where it would go. */
static uint32_t find(const struct shard *shard, uintptr_t address)
{
    uint32_t at = home_of(shard, address);
    while (shard->entries[at].address && shard->entries[at].address != address)
        at = after(shard, at);
    return at;
}

/* By a quarter, which keeps a block's cost under 32 bytes. */
static bool grow(struct shard *shard)
{
    const struct shard old = *shard;
    uint32_t capacity = mw_max(FIRST_CAPACITY, old.capacity + old.capacity / 4);
    struct entry *entries = mw_memory_take(capacity * sizeof *entries);
    if (!entries)
        return false;
    shard->entries = entries;
    shard->capacity = capacity;
    for (uint32_t at = 0; at < old.capacity; at++)
        if (old.entries[at].address)
            entries[find(shard, old.entries[at].address)] = old.entries[at];
    mw_memory_give_back(old.entries, old.capacity * sizeof *entries);
    return true;
}

static struct mw_block block_in(const struct entry *entry)
{
    return (struct mw_block){entry->size, entry->site, entry->address != 0};
}

MW_NOINLINE struct mw_block mw_large_blocks_put(uintptr_t address, uint64_t size, uint32_t site)
{
    struct shard *shard = shard_of(address);
    struct mw_block stale = {0};
    if (!mw_lock(&shard->lock))
        return stale;
    if (shard->count * UINT64_C(5) < shard->capacity * UINT64_C(4) || grow(shard)) {
        struct entry *entry = &shard->entries[find(shard, address)];
        stale = block_in(entry);
        *entry = (struct entry){address, size, site};
        mw_poke(shard->count, shard->count + !stale.found);
    }
    mw_unlock(&shard->lock);
    return stale;
}

/* Moves up the entries that a search would no longer reach across the gap. */
static void close_gap(struct shard *shard, uint32_t gap)
{
    for (uint32_t at = after(shard, gap); shard->entries[at].address; at = after(shard, at)) {
        uint32_t home = home_of(shard, shard->entries[at].address);
        bool reachable = gap < at ? gap < home && home <= at : gap < home || home <= at;
        if (!reachable) {
            shard->entries[gap] = shard->entries[at];
            gap = at;
        }
    }
    shard->entries[gap].address = 0;
}

MW_NOINLINE struct mw_block mw_large_blocks_take(uintptr_t address)
{
    struct shard *shard = shard_of(address);
    if (!mw_peek(shard->count) || !mw_lock(&shard->lock))
        return (struct mw_block){0};
    uint32_t at = find(shard, address);
    struct mw_block block = block_in(&shard->entries[at]);
    if (block.found) {
        close_gap(shard, at);
        mw_poke(shard->count, shard->count - 1);
    }
    mw_unlock(&shard->lock);
    return block;
}
