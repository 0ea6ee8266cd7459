#include "probe/index.h"

#include <sys/mman.h>

#include "probe/memory.h"
#include "probe/sys.h"

enum { FIRST_CAPACITY = 256, SPARSE_CAPACITY = 1 << 16 };

static size_t table_size(uint64_t capacity)
{
    return sizeof(struct mw_index_table) + capacity * sizeof(struct mw_index_entry);
}

static struct mw_index_table *create_table(uint64_t capacity)
{
    struct mw_index_table *table = mw_memory_take(table_size(capacity));
    if (table)
        table->mask = capacity - 1;
    return table;
}

/* Readers may still be inside, so the addresses stay. To them, discarded pages look empty. */
static void retire_table(struct mw_index_table *table)
{
    uintptr_t start = mw_round_up((uintptr_t)table, MW_PAGE);
    uintptr_t end = ((uintptr_t)table + table_size(table->mask + 1)) & -(uintptr_t)MW_PAGE;
    if (start < end && table->mask >= SPARSE_CAPACITY / 16)
        mw_syscall(madvise, start, end - start, MADV_DONTNEED);
}

static void store(struct mw_index_table *table, uint64_t key, uint64_t value)
{
    uint64_t at = key & table->mask;
    while (table->entries[at].key && table->entries[at].key != key)
        at = (at + 1) & table->mask;
    table->count += !table->entries[at].key;
    mw_publish(table->entries[at].value, value);
    mw_publish(table->entries[at].key, key);
}

/* A collision costs a mispredicted branch, so tables stay sparse while that is cheap. */
static bool is_crowded(const struct mw_index_table *table)
{
    return table->count > table->mask / (table->mask < SPARSE_CAPACITY ? 4 : 2);
}

bool mw_index_init(struct mw_index *index)
{
    index->table = create_table(FIRST_CAPACITY);
    return index->table;
}

bool mw_index_put(struct mw_index *index, uint64_t key, uint64_t value)
{
    struct mw_index_table *old = index->table;
    if (is_crowded(old)) {
        struct mw_index_table *table = create_table(2 * (old->mask + 1));
        if (!table)
            return false;
        for (uint64_t at = 0; at <= old->mask; at++)
            if (old->entries[at].value)
                store(table, old->entries[at].key, old->entries[at].value);
        mw_publish(index->table, table);
        retire_table(old);
    }
    store(index->table, key, value);
    return true;
}

void mw_index_erase_range(struct mw_index *index, uint64_t low, uint64_t high)
{
    struct mw_index_table *table = index->table;
    for (uint64_t at = 0; at <= table->mask; at++)
        if (table->entries[at].key >= low && table->entries[at].key < high)
            mw_publish(table->entries[at].value, 0);
}
