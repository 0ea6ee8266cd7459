#include "probe/heap/buckets.h"

#include "arch/arch.h"
#include "probe/core/assert.h"
#include "probe/core/memory.h"

enum { ALL_LANES = (1 << MW_LANES) - 1 };

MW_INLINE uint16_t key_of(uintptr_t address)
{
    return (uint16_t)address | 1;
}

MW_INLINE unsigned home_of(uint16_t key, unsigned bucket_count)
{
    uint32_t hash = (uint32_t)(key >> 3) * (uint32_t)(MW_GOLDEN >> 32);
    return (unsigned)((uint64_t)hash * bucket_count >> 32);
}

MW_INLINE void fill(struct mw_bucket *bucket, unsigned free_lanes, uint16_t key, uint16_t size,
                    uint32_t site)
{
    int lane = __builtin_ctz(free_lanes);
    bucket->keys[lane] = key;
    bucket->sizes[lane] = size;
    bucket->sites[lane] = site;
}

MW_INLINE void insert(struct mw_bucket *buckets, unsigned bucket_count, uint16_t key, uint16_t size,
                      uint32_t site)
{
    for (unsigned at = home_of(key, bucket_count);; at = (at + 1) & (bucket_count - 1)) {
        struct mw_bucket *bucket = &buckets[at];
        unsigned free_lanes = mw_match_lanes(bucket->keys, 0) & ALL_LANES;
        if (mw_likely(free_lanes)) {
            fill(bucket, free_lanes, key, size, site);
            return;
        }
        bucket->passed++;
    }
}

MW_INLINE struct mw_block extract(struct mw_region_table *region, uint16_t key)
{
    const unsigned mask = region->bucket_count - 1U;
    const unsigned home = home_of(key, region->bucket_count);
    unsigned at = home;
    unsigned matches;
    while (!(matches = mw_match_lanes(region->buckets[at].keys, key) & ALL_LANES)) {
        if (mw_likely(!region->buckets[at].passed) || (at = (at + 1) & mask) == home)
            return (struct mw_block){0};
    }
    for (unsigned passed = home; mw_unlikely(passed != at); passed = (passed + 1) & mask)
        region->buckets[passed].passed--;
    struct mw_bucket *bucket = &region->buckets[at];
    int lane = __builtin_ctz(matches);
    mw_assert(region->count > 0);
    bucket->keys[lane] = 0;
    region->count--;
    return (struct mw_block){bucket->sizes[lane], bucket->sites[lane], true};
}

/* memwhy may read the table at any instruction, and must not be led past the end of the buckets. */
void mw_buckets_replace(struct mw_region_table *region, const struct mw_region_table *other)
{
    const struct mw_region_table old = *region;
    mw_publish(region->bucket_count, mw_min(old.bucket_count, other->bucket_count));
    mw_publish(region->buckets, other->buckets);
    mw_publish(region->bucket_count, other->bucket_count);
    region->count = other->count;
    mw_memory_give_back(old.buckets, old.bucket_count * sizeof *old.buckets);
}

static MW_NOINLINE bool resize(struct mw_region_table *region, unsigned bucket_count)
{
    struct mw_bucket *buckets = mw_memory_take(bucket_count * sizeof *buckets);
    if (!buckets)
        return false;
    for (unsigned at = 0; at < region->bucket_count; at++) {
        const struct mw_bucket *old = &region->buckets[at];
        for (unsigned used = ~mw_match_lanes(old->keys, 0) & ALL_LANES; used; used &= used - 1) {
            int lane = __builtin_ctz(used);
            insert(buckets, bucket_count, old->keys[lane], old->sizes[lane], old->sites[lane]);
        }
    }
    mw_buckets_replace(region, &(struct mw_region_table){.buckets = buckets,
                                                         .count = region->count,
                                                         .bucket_count = (uint16_t)bucket_count});
    return true;
}

MW_INLINE bool is_crowded(const struct mw_region_table *region)
{
    return region->count * 4U >= region->bucket_count * MW_LANES * 3U;
}

MW_INLINE bool is_sparse(const struct mw_region_table *region)
{
    return region->bucket_count >= 8 && region->count < region->bucket_count / 4U;
}

/* The usual case: the key's own bucket has room, and shows that the key is nowhere yet. */
MW_INLINE bool put_at_home(struct mw_region_table *region, uint16_t key, uint16_t size,
                           uint32_t site)
{
    struct mw_bucket *bucket = &region->buckets[home_of(key, region->bucket_count)];
    unsigned free_lanes = mw_match_lanes(bucket->keys, 0);
    if (mw_match_lanes(bucket->keys, key) ||
        free_lanes <= 1 << MW_LANES) /* `passed` is a lane too */
        return false;
    fill(bucket, free_lanes, key, size, site);
    region->count++;
    return true;
}

static MW_NOINLINE struct mw_block put_anywhere(struct mw_region_table *region, uint16_t key,
                                                uint16_t size, uint32_t site)
{
    if (is_crowded(region) && !resize(region, region->bucket_count * 2U ?: 1))
        return (struct mw_block){0};
    struct mw_block stale = extract(region, key);
    insert(region->buckets, region->bucket_count, key, size, site);
    region->count++;
    return stale;
}

struct mw_block mw_buckets_put(struct mw_region_table *region, uintptr_t address, uint16_t size,
                               uint32_t site)
{
    return mw_likely(region->buckets && put_at_home(region, key_of(address), size, site))
               ? (struct mw_block){0}
               : put_anywhere(region, key_of(address), size, site);
}

struct mw_block mw_buckets_take(struct mw_region_table *region, uintptr_t address)
{
    if (!region->count)
        return (struct mw_block){0};
    const struct mw_block block = extract(region, key_of(address));
    if (mw_unlikely(is_sparse(region)))
        resize(region, region->bucket_count / 8U);
    return block;
}

static void visit_bucket(const struct mw_bucket *bucket, uintptr_t base, mw_block_visitor *visit,
                         void *context)
{
    for (unsigned used = ~mw_match_lanes(bucket->keys, 0) & ALL_LANES; used; used &= used - 1) {
        const int lane = __builtin_ctz(used);
        visit(base + bucket->keys[lane] - 1,
              (struct mw_block){bucket->sizes[lane], bucket->sites[lane], true}, context);
    }
}

void mw_buckets_visit(const struct mw_region_table *region, uintptr_t base, mw_block_visitor *visit,
                      void *context)
{
    for (unsigned at = 0; at < region->bucket_count; at++)
        visit_bucket(&region->buckets[at], base, visit, context);
}

void mw_buckets_visit_home(const struct mw_region_table *region, uintptr_t address,
                           mw_block_visitor *visit, void *context)
{
    if (region->count)
        visit_bucket(&region->buckets[home_of(key_of(address), region->bucket_count)],
                     address >> MW_REGION_BITS << MW_REGION_BITS, visit, context);
}
