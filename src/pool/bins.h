/* Lists of free blocks, one for each size class. Two levels of bitmaps say which lists have a
 * block, so a search takes two bit scans, as in the TLSF allocator. */
#pragma once

#include "pool/block.h"

enum {
    MW_BIN_BITS = 6, /* so the sizes in one bin differ by under 1.6% */
    MW_BIN_ROWS = MW_SIZE_BITS - MW_GRAIN_BITS,
    MW_BIN_COUNT = MW_BIN_ROWS << MW_BIN_BITS,
};

/* Zeroed, they are empty. */
struct mw_bins {
    uint64_t filled_rows;
    uint64_t filled[MW_BIN_ROWS];
    struct mw_block *first[MW_BIN_COUNT];
    struct mw_block none; /* stands in for a missing next block, which saves a branch */
};

MW_INLINE void mw_bins_add(struct mw_bins *bins, struct mw_block *block)
{
    const unsigned bin = mw_class_of(block->size, MW_BIN_BITS);
    assert(block->size && bin < MW_BIN_COUNT);
    struct mw_block *next = bins->first[bin];
    block->bin = (uint16_t)bin;
    block->next = next;
    block->back = &bins->first[bin];
    (next ?: &bins->none)->back = &block->next;
    bins->first[bin] = block;
    bins->filled[bin / 64] |= UINT64_C(1) << bin % 64;
    bins->filled_rows |= UINT64_C(1) << bin / 64;
}

MW_INLINE void mw_bins_remove(struct mw_bins *bins, const struct mw_block *block)
{
    const unsigned bin = block->bin;
    assert(*block->back == block && bin == mw_class_of(block->size, MW_BIN_BITS));
    *block->back = block->next;
    (block->next ?: &bins->none)->back = block->back;
    bins->filled[bin / 64] ^= (uint64_t)!bins->first[bin] << bin % 64;
    bins->filled_rows ^= (uint64_t)!bins->filled[bin / 64] << bin / 64;
}

/* The first block in this bin or a higher one. */
MW_INLINE struct mw_block *mw_bins_from(const struct mw_bins *bins, unsigned bin)
{
    unsigned row = bin / 64;
    uint64_t filled = bins->filled[row] & UINT64_MAX << bin % 64;
    if (!filled) {
        const uint64_t rows = bins->filled_rows & (UINT64_MAX - 1) << row;
        if (!rows)
            return NULL;
        row = (unsigned)__builtin_ctzl(rows);
        filled = bins->filled[row];
    }
    return bins->first[row * 64 + (unsigned)__builtin_ctzl(filled)];
}

/* A block from the lowest bin in which every block is large enough, or NULL. */
MW_INLINE struct mw_block *mw_bins_fit(const struct mw_bins *bins, size_t size)
{
    return mw_bins_from(bins, mw_class_of(mw_class_ceiling(size, MW_BIN_BITS), MW_BIN_BITS));
}

static inline struct mw_block *mw_bins_after(const struct mw_bins *bins,
                                             const struct mw_block *block)
{
    return block->next ?: mw_bins_from(bins, block->bin + 1U);
}
