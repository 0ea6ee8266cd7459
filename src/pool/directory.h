/* A hash table, with linear probing, from the address of a live or cached block to its record.
 *
 * An entry is one word: the record's address, and below it some bits of the hash. That keeps the
 * table small, and a search seldom reads another block's record, which another thread may be
 * writing. Changes need the pool's lock. A search without the lock may miss, but never finds the
 * wrong block. Outgrown tables are not freed, since such a search may still be reading one. */
#pragma once

#include "pool/block.h"

/* A record's address has 48 bits, of which the lowest 6 are zero. */
enum { MW_TAG_BITS = 22, MW_TAG_MASK = (1 << MW_TAG_BITS) - 1, MW_RECORD_SHIFT = MW_TAG_BITS - 6 };

struct mw_directory {
    size_t mask;
    uint64_t entries[]; /* 0 if empty */
};

static inline size_t mw_directory_capacity(const struct mw_directory *directory)
{
    return directory->mask / 5 * 2;
}

MW_INLINE uint64_t mw_directory_hash(uintptr_t start)
{
    return __builtin_bswap64((start >> MW_GRAIN_BITS) * MW_GOLDEN);
}

MW_INLINE struct mw_block *mw_entry_block(uint64_t entry)
{
    return (struct mw_block *)(entry >> MW_TAG_BITS << (MW_TAG_BITS - MW_RECORD_SHIFT));
}

MW_INLINE struct mw_block *mw_directory_find(const struct mw_directory *directory, uintptr_t start,
                                             size_t *slot_ret)
{
    const uint64_t hash = mw_directory_hash(start);
    for (size_t at = hash & directory->mask;; at = (at + 1) & directory->mask) {
        /* Acquires the record that an entry names. That of the caller's own block is older. */
        const uint64_t entry = mw_acquire(directory->entries[at]);
        if (mw_unlikely(!entry))
            return NULL;
        *slot_ret = at;
        if (mw_likely(!((entry ^ hash) & MW_TAG_MASK) &&
                      mw_peek(mw_entry_block(entry)->start) == start))
            return mw_entry_block(entry);
    }
}

MW_INLINE void mw_directory_add(struct mw_directory *directory, const struct mw_block *block)
{
    assert((uintptr_t)block % 64 == 0 && (uintptr_t)block >> 48 == 0);
    const uint64_t hash = mw_directory_hash(block->start);
    size_t at = hash & directory->mask;
    while (mw_unlikely(directory->entries[at]))
        at = (at + 1) & directory->mask;
    mw_publish(directory->entries[at], (uintptr_t)block << MW_RECORD_SHIFT | (hash & MW_TAG_MASK));
}

/* Later entries move back into the vacant slot, so the table needs no tombstones. */
MW_INLINE void mw_directory_remove(struct mw_directory *directory, size_t vacant)
{
    const size_t mask = directory->mask;
    for (size_t at = (vacant + 1) & mask; mw_unlikely(directory->entries[at]);
         at = (at + 1) & mask) {
        const uint64_t entry = directory->entries[at];
        const size_t from_home = (at - entry) & mask & MW_TAG_MASK;
        if (from_home >= ((at - vacant) & mask)) {
            mw_publish(directory->entries[vacant], entry);
            vacant = at;
        }
    }
    mw_poke(directory->entries[vacant], 0);
}
