/* A map from word to word that is read without a lock.
 *
 * Writers exclude each other. A reader may miss a key that is being added or moved, and then
 * looks again under the writers' lock. Keys are not zero, and their low bits pick the entry, so
 * they must be well spread. The value zero means absent. */
#pragma once

#include "base/compiler.h"

struct mw_index_entry {
    uint64_t key;
    uint64_t value;
};

struct mw_index_table {
    uint64_t mask;
    uint64_t count;
    struct mw_index_entry entries[];
};

struct mw_index {
    struct mw_index_table *table;
};

MW_MUST_CHECK bool mw_index_init(struct mw_index *index);
MW_MUST_CHECK bool mw_index_put(struct mw_index *index, uint64_t key, uint64_t value);

/* Makes all keys in [low, high) absent. */
void mw_index_erase_range(struct mw_index *index, uint64_t low, uint64_t high);

MW_INLINE uint64_t mw_index_table_get(const struct mw_index_table *table, uint64_t mask,
                                      uint64_t key)
{
    for (uint64_t at = key & mask;; at = (at + 1) & mask) {
        uint64_t found = mw_acquire(table->entries[at].key);
        if (mw_likely(found == key))
            return mw_acquire(table->entries[at].value);
        if (!found)
            return 0;
    }
}

MW_INLINE uint64_t mw_index_get(const struct mw_index *index, uint64_t key)
{
    const struct mw_index_table *table = mw_acquire(index->table);
    return mw_index_table_get(table, mw_peek(table->mask), key);
}
