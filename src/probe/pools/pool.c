#include "probe/pools/pool.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "probe/lock.h"
#include "probe/memory.h"

enum { MOST_POOLS = 1000 };

struct mw_table mw_piece_table;

static struct pools {
    uint32_t lock;
    uint32_t count;
    struct mw_pool *first;
    struct mw_index by_key; /* made with the first pool */

    _Alignas(64) uint32_t records_lock;
    struct mw_ledger_entry *spare_record; /* linked through `address` */
} pools;

void mw_pools_reset(void)
{
    pools = (struct pools){0};
    mw_piece_table = (struct mw_table){.tag = MW_SECTION_ENTRIES};
}

struct mw_pool *mw_pool_find(uint64_t key)
{
    return mw_acquire(pools.first) ? (struct mw_pool *)mw_index_get(&pools.by_key, key) : NULL;
}

static struct mw_pool *find_or_create(enum mw_pool_kind kind, const char *name)
{
    for (struct mw_pool *pool = pools.first; pool; pool = pool->next)
        if (strcmp(pool->domain.ledger->name, name) == 0)
            return pool;
    if (pools.count == MOST_POOLS) {
        mw_store_note(MW_TROUBLE_TOO_MANY_POOLS);
        return NULL;
    }
    struct mw_ledger_pool *ledger = mw_store_section(MW_SECTION_POOL, sizeof *ledger);
    struct mw_pool *pool = ledger ? mw_memory_take(sizeof *pool) : NULL;
    if (!pool || !mw_domain_init(&pool->domain, name) ||
        (!pools.by_key.table && !mw_index_init(&pools.by_key, 64)))
        return NULL;
    ledger->domain = pool->domain.id;
    ledger->kind = kind;
    mw_store_commit(ledger, sizeof *ledger);
    pool->ledger = ledger;
    pool->next = pools.first;
    pools.count++;
    mw_publish(pools.first, pool);
    return pool;
}

struct mw_pool *mw_pool_name(uint64_t key, enum mw_pool_kind kind, const char *prefix,
                             const char *name)
{
    char whole[MW_DOMAIN_NAME_SIZE];
    char *end = stpcpy(whole, prefix);
    *(char *)mempcpy(end, name, strnlen(name, (size_t)(whole + sizeof whole - 1 - end))) = '\0';
    if (!mw_lock(&pools.lock))
        return NULL;
    struct mw_pool *pool = find_or_create(kind, whole);
    if (pool)
        (void)!mw_index_put(&pools.by_key, key, (uintptr_t)pool);
    mw_unlock(&pools.lock);
    return pool;
}

struct mw_pool *mw_pool_number(uint64_t key, enum mw_pool_kind kind, const char *prefix,
                               unsigned number)
{
    char digits[16];
    *mw_append_decimal(digits, number) = '\0';
    return mw_pool_name(key, kind, prefix, digits);
}

void mw_pool_forget_key(uint64_t key)
{
    if (!mw_pool_find(key) || !mw_lock(&pools.lock))
        return;
    (void)!mw_index_put(&pools.by_key, key, 0);
    mw_unlock(&pools.lock);
}

static void change_held(struct mw_pool *pool, uint64_t bytes, bool is_relative)
{
    struct mw_ledger_fill *fill = &pool->ledger->fill;
    if (!mw_lock(&pool->held_lock))
        return;
    mw_poke(fill->held_bytes, bytes + (is_relative ? fill->held_bytes : 0));
    fill->peak_held_bytes = mw_max(fill->peak_held_bytes, fill->held_bytes);
    mw_series_add(&pool->ledger->held, mw_now(), fill->held_bytes);
    mw_unlock(&pool->held_lock);
}

void mw_pool_set_held(struct mw_pool *pool, uint64_t bytes)
{
    if (bytes != mw_peek(pool->ledger->fill.held_bytes))
        change_held(pool, bytes, false);
}

static void count(struct mw_pool *pool, const struct mw_ledger_entry *record, bool is_new)
{
    const uint64_t extent = is_new ? record->extent : -record->extent;
    if (record->kind == MW_ENTRY_REGION || record->kind == MW_ENTRY_JOINING_REGION)
        change_held(pool, extent, true);
    if (record->kind != MW_ENTRY_BLOCK && record->kind != MW_ENTRY_HANDLE)
        return;
    __atomic_fetch_add(&pool->ledger->fill.taken_bytes, extent, __ATOMIC_RELAXED);
    mw_domain_apply(&pool->domain, record->site,
                    is_new ? mw_allocation(record->size) : mw_release(record->size));
}

static struct mw_ledger_entry *take_record(void)
{
    static const struct mw_ledger_entry unused;
    if (!mw_lock(&pools.records_lock))
        return NULL;
    struct mw_ledger_entry *record = pools.spare_record;
    if (record)
        pools.spare_record = (struct mw_ledger_entry *)record->address;
    else if (mw_table_append(&mw_piece_table, &unused, sizeof unused))
        record = mw_table_at(&mw_piece_table, mw_piece_table.count - 1, sizeof unused);
    else
        mw_store_note(MW_TROUBLE_LOST_ENTRIES);
    mw_unlock(&pools.records_lock);
    return record;
}

struct mw_ledger_entry *mw_pool_open(struct mw_pool *pool, struct mw_piece piece)
{
    struct mw_ledger_entry *record = take_record();
    if (!record)
        return NULL;
    record->address = piece.address;
    record->size = piece.size;
    record->extent = mw_max(piece.extent, piece.size);
    record->site = piece.site;
    record->domain = (uint16_t)pool->domain.id;
    record->label[0] = '\0';
    mw_publish(record->kind, (uint16_t)piece.kind);
    count(pool, record, true);
    return record;
}

void mw_pool_close(struct mw_pool *pool, struct mw_ledger_entry *record)
{
    count(pool, record, false);
    mw_publish(record->kind, MW_ENTRY_UNUSED);
    if (!mw_lock(&pools.records_lock))
        return;
    record->address = (uintptr_t)pools.spare_record;
    pools.spare_record = record;
    mw_unlock(&pools.records_lock);
}

void mw_pool_vacate(struct mw_pool *pool, struct mw_ledger_entry *record, uint32_t site)
{
    count(pool, record, false);
    mw_publish(record->kind, MW_ENTRY_FREED);
    record->site = site;
}

void mw_pool_hand_out(struct mw_pool *pool, struct mw_piece block, const struct mw_origin *origin)
{
    block.kind = MW_ENTRY_BLOCK;
    block.extent = mw_max(block.extent, block.size);
    block.site = mw_site_of_caller(&pool->domain, origin);
    mw_register_add(&pool->blocks, pool, block);
}

void mw_pool_take_back(struct mw_pool *pool, uintptr_t address, const struct mw_origin *origin)
{
    if (mw_peek(pool->ledger->fill.held_bytes))
        mw_register_vacate(&pool->blocks, address, mw_site_of_caller(&pool->domain, origin));
    else
        mw_register_remove(&pool->blocks, address, MW_ANY_STAMP);
}

void mw_pools_lose_range(uintptr_t start, uint64_t size, uint64_t stamp)
{
    for (struct mw_pool *pool = mw_acquire(pools.first); pool; pool = pool->next) {
        if (!mw_peek(pool->ledger->fill.peak_held_bytes))
            continue;
        mw_register_remove_range(&pool->blocks, start, size, stamp);
        mw_register_remove_range(&pool->regions, start, size, stamp);
    }
}
