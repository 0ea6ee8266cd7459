/* A map from word to word that is read without a lock.
 *
 * Writers exclude each other. A reader may miss a key that is being added or moved, and then
 * looks again under the writers' lock. Keys are not zero, and their low bits pick the entry, so
 * they must be well spread. The value zero means absent. */
#pragma once

#include "base/compiler.h"

struct mw_index_table {
    uint64_t mask; /* picks a key's word, so its low bit is clear */
    uint64_t count;
    uint64_t words[]; /* a key, its value, and so on: finding them takes one instruction */
};

struct mw_index {
    struct mw_index_table *table;
};

MW_MUST_CHECK bool mw_index_init(struct mw_index *index, uint64_t capacity); /* a power of two */
MW_MUST_CHECK bool mw_index_put(struct mw_index *index, uint64_t key, uint64_t value);

/* Makes all keys in [low, high) absent. */
void mw_index_erase_range(struct mw_index *index, uint64_t low, uint64_t high);

/* A table as a reader holds it. It stays readable when the index has moved on. */
struct mw_index_view {
    const uint64_t *keys;
    uint64_t mask;
};

MW_INLINE struct mw_index_view mw_index_view(const struct mw_index *index)
{
    const struct mw_index_table *table = mw_acquire(index->table);
    struct mw_index_view view = {table->words, mw_peek(table->mask)};
    __asm__("" : "+r"(view.keys)); /* or the header's size is added again in every lookup */
    return view;
}

MW_INLINE uint64_t mw_index_view_get(struct mw_index_view view, uint64_t key)
{
    uint64_t at = key & view.mask;
    if (mw_unlikely(mw_peek(view.keys[at]) != key)) {
        for (; mw_peek(view.keys[at]) != key; at = (at + 2) & view.mask)
            if (!mw_peek(view.keys[at]))
                return 0;
    }
    /* The value is what is acquired, since an erased key gets a new one. If it is read before the
     * key, it is 0 and a miss. */
    return mw_acquire((view.keys + 1)[at]);
}

MW_INLINE void mw_index_prefetch(const struct mw_index *index, uint64_t key)
{
    struct mw_index_view view = mw_index_view(index);
    __builtin_prefetch(&view.keys[key & view.mask]);
}

MW_INLINE uint64_t mw_index_get(const struct mw_index *index, uint64_t key)
{
    return mw_index_view_get(mw_index_view(index), key);
}
