/* All live blocks in order of address, for finding the one that a word points into. */
#pragma once

#include "base/compiler.h"

struct mw_span {
    uintptr_t start;
    uint64_t size : 56;
    uint64_t state : 8; /* these three are the search's */
    union {
        uint32_t site;   /* of a block */
        uint32_t traits; /* of a mapping */
    };
    uint32_t next;
};

struct mw_spans {
    struct mw_span *items;
    size_t count;
    size_t capacity;
};

/* These are never freed, since the process is ending. Failure has stopped the recording. */
MW_MUST_CHECK bool mw_spans_add(struct mw_spans *spans, uintptr_t start, size_t size,
                                uint32_t site);
void mw_spans_order(struct mw_span *items, size_t count);

struct mw_census {
    struct mw_spans blocks;
    uintptr_t *guides; /* the start of every so many blocks; few enough to stay in the cache */
    uintptr_t lowest;
    uintptr_t extent;
};

MW_MUST_CHECK bool mw_census_take(struct mw_census *ret);

/* The last block that starts at or below `address`, which is at least `lowest`. */
struct mw_span *mw_census_below(const struct mw_census *census, uintptr_t address);

/* An empty block counts as one byte. */
MW_INLINE struct mw_span *mw_census_find(const struct mw_census *census, uintptr_t address)
{
    if (mw_likely(address - census->lowest >= census->extent))
        return NULL;
    struct mw_span *block = mw_census_below(census, address);
    return address - block->start < block->size || address == block->start ? block : NULL;
}
