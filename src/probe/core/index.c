#include "probe/core/index.h"

#include "probe/core/assert.h"
#include "probe/core/memory.h"

enum { SPARSE_CAPACITY = 1 << 16, DENSE_CAPACITY = 1 << 20, KEPT_SIZE = 64 << 10 };

static uint64_t capacity_of(const struct mw_index_table *table)
{
    return table->mask / 2 + 1;
}

static size_t table_size(uint64_t capacity)
{
    return sizeof(struct mw_index_table) + capacity * 2 * sizeof(uint64_t);
}

static struct mw_index_table *create_table(uint64_t capacity)
{
    struct mw_index_table *table = mw_memory_take(table_size(capacity));
    if (table)
        table->mask = 2 * (capacity - 1);
    return table;
}

/* Readers may still be using it, so it stays mapped. Discarded pages read as empty slots. */
static void retire_table(struct mw_index_table *table)
{
    size_t size = table_size(capacity_of(table));
    if (size > KEPT_SIZE)
        mw_memory_discard(table, size);
}

static void store(struct mw_index_table *table, uint64_t key, uint64_t value)
{
    uint64_t at = key & table->mask;
    while (table->words[at] && table->words[at] != key)
        at = (at + 2) & table->mask;
    table->count += !table->words[at];
    mw_publish(table->words[at + 1], value);
    mw_publish(table->words[at], key);
}

/* A collision costs a mispredicted branch, so tables stay sparse while that is cheap. */
static bool is_crowded(const struct mw_index_table *table)
{
    uint64_t capacity = capacity_of(table);
    return table->count >= (capacity < SPARSE_CAPACITY  ? capacity / 8
                            : capacity < DENSE_CAPACITY ? capacity / 2
                                                        : capacity / 3 * 2);
}

bool mw_index_init(struct mw_index *index, uint64_t capacity)
{
    mw_assert(capacity && !(capacity & (capacity - 1)));
    mw_publish(index->table, create_table(capacity));
    return index->table;
}

bool mw_index_put(struct mw_index *index, uint64_t key, uint64_t value)
{
    struct mw_index_table *old = index->table;
    if (is_crowded(old)) {
        struct mw_index_table *table = create_table(2 * capacity_of(old));
        if (!table)
            return false;
        for (uint64_t at = 0; at <= old->mask; at += 2)
            if (old->words[at + 1])
                store(table, old->words[at], old->words[at + 1]);
        /* Publishes the filled table to mw_index_view. */
        mw_publish(index->table, table);
        retire_table(old);
    }
    store(index->table, key, value);
    return true;
}

void mw_index_erase_range(struct mw_index *index, uint64_t low, uint64_t high)
{
    struct mw_index_table *table = index->table;
    for (uint64_t at = 0; at <= table->mask; at += 2)
        if (table->words[at] >= low && table->words[at] < high)
            mw_publish(table->words[at + 1], 0);
}
