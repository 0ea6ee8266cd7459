#include "probe/devices/pool.h"

#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "probe/core/failure.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"

enum { MOST_POOLS = 1000 };

MW_PER_IMAGE int mw_graph_captures;

static MW_PER_IMAGE struct mw_table entry_table;

static MW_PER_IMAGE struct pools {
    uint32_t lock;
    uint32_t count;
    struct mw_pool *first;
    struct mw_index by_key; /* made with the first pool */

    _Alignas(64) uint32_t entries_lock;
    struct mw_ledger_entry *spare_entry; /* linked through `address` */
} pools;

struct mw_pool *mw_pools_first(void)
{
    return mw_acquire(pools.first);
}

static uint64_t key_of(const struct mw_pool_type *type, uint64_t id)
{
    return mw_mix((uintptr_t)type * MW_GOLDEN ^ id) | 1;
}

struct mw_pool *mw_pool_find(const struct mw_pool_type *type, uint64_t id)
{
    return mw_pools_first() ? (struct mw_pool *)mw_index_get(&pools.by_key, key_of(type, id))
                            : NULL;
}

static struct mw_pool *find_or_create(enum mw_pool_kind kind, const char *name)
{
    for (struct mw_pool *pool = pools.first; pool; pool = pool->next)
        if (strcmp(pool->domain.ledger->name, name) == 0)
            return pool;
    if (pools.count == MOST_POOLS) {
        mw_note_trouble(MW_TROUBLE_TOO_MANY_POOLS);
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
    /* Publishes the pool to mw_pools_first. */
    mw_publish(pools.first, pool);
    return pool;
}

struct mw_pool *mw_pool_named(const struct mw_pool_type *type, uint64_t id, const char *name)
{
    struct mw_pool *pool = mw_pool_find(type, id);
    if (pool)
        return pool;
    char whole[MW_DOMAIN_NAME_SIZE];
    char *end = stpcpy(whole, type->prefix);
    *(char *)mempcpy(end, name, strnlen(name, (size_t)(whole + sizeof whole - 1 - end))) = '\0';
    if (!mw_lock(&pools.lock, MW_LOCK_POOLS))
        return NULL;
    pool = find_or_create(type->kind, whole);
    if (pool)
        (void)!mw_index_put(&pools.by_key, key_of(type, id), (uintptr_t)pool);
    mw_unlock(&pools.lock);
    return pool;
}

struct mw_pool *mw_pool_numbered(const struct mw_pool_type *type, uint64_t id, unsigned number)
{
    char digits[16];
    *mw_append_decimal(digits, number) = '\0';
    return mw_pool_named(type, id, digits);
}

void mw_pool_forget_id(const struct mw_pool_type *type, uint64_t id)
{
    if (!mw_pool_find(type, id) || !mw_lock(&pools.lock, MW_LOCK_POOLS))
        return;
    (void)!mw_index_put(&pools.by_key, key_of(type, id), 0);
    mw_unlock(&pools.lock);
}

static void change_held(struct mw_pool *pool, uint64_t bytes, bool is_relative)
{
    struct mw_ledger_fill *fill = &pool->ledger->fill;
    if (!mw_lock(&pool->held_lock, MW_LOCK_HELD_BYTES))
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

static void count(struct mw_pool *pool, const struct mw_ledger_entry *entry, bool is_new)
{
    const uint64_t extent = is_new ? entry->extent : -entry->extent;
    if (entry->kind == MW_ENTRY_REGION || entry->kind == MW_ENTRY_JOINING_REGION)
        change_held(pool, extent, true);
    if (entry->kind != MW_ENTRY_BLOCK && entry->kind != MW_ENTRY_HANDLE)
        return;
    __atomic_fetch_add(&pool->ledger->fill.taken_bytes, extent, __ATOMIC_RELAXED);
    mw_count(&pool->domain, entry->site,
             is_new ? mw_allocation(entry->size) : mw_release(entry->size));
}

static struct mw_ledger_entry *take_entry(void)
{
    static const struct mw_ledger_entry unused;
    if (!mw_lock(&pools.entries_lock, MW_LOCK_ENTRIES))
        return NULL;
    struct mw_ledger_entry *entry = pools.spare_entry;
    if (entry)
        pools.spare_entry = (struct mw_ledger_entry *)entry->address;
    else if (mw_table_append(&entry_table, MW_SECTION_ENTRIES, &unused, sizeof unused))
        entry = mw_table_at(&entry_table, entry_table.count - 1, sizeof unused);
    else
        mw_note_trouble(MW_TROUBLE_LOST_ENTRIES);
    mw_unlock(&pools.entries_lock);
    return entry;
}

struct mw_ledger_entry *mw_entry_open(struct mw_pool *pool, struct mw_new_entry fields)
{
    struct mw_ledger_entry *entry = take_entry();
    if (!entry)
        return NULL;
    entry->address = fields.address;
    entry->size = fields.size;
    entry->extent = mw_max(fields.extent, fields.size);
    entry->site = fields.site;
    entry->domain = (uint16_t)pool->domain.id;
    entry->label[0] = '\0';
    /* The kind publishes the entry to a live reader. */
    mw_publish(entry->kind, (uint16_t)fields.kind);
    count(pool, entry, true);
    return entry;
}

void mw_entry_close(struct mw_pool *pool, struct mw_ledger_entry *entry)
{
    mw_assert(entry->kind != MW_ENTRY_UNUSED && entry->domain == pool->domain.id);
    count(pool, entry, false);
    mw_publish(entry->kind, MW_ENTRY_UNUSED);
    if (!mw_lock(&pools.entries_lock, MW_LOCK_ENTRIES))
        return;
    entry->address = (uintptr_t)pools.spare_entry;
    pools.spare_entry = entry;
    mw_unlock(&pools.entries_lock);
}

void mw_entry_mark_freed(struct mw_pool *pool, struct mw_ledger_entry *entry, uint32_t site)
{
    count(pool, entry, false);
    mw_publish(entry->kind, MW_ENTRY_FREED);
    entry->site = site;
}

void mw_pool_fail(struct mw_pool *pool, struct mw_origin origin, uint64_t size,
                  struct mw_ledger_fill fill)
{
    mw_failure_note_in_pool(&pool->domain, mw_site_of_caller(&pool->domain, origin), size, fill,
                            &entry_table);
}
