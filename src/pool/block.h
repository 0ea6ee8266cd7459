/* The record of a stretch of addresses. Blocks tile their region, and are linked in that order.
 *
 * Records are recycled but never freed while the pool lives, so a thread without the pool's lock
 * may read `start` and `state` of any record that it has ever seen. */
#pragma once

#include <memwhy/pool.h>

#include "base/compiler.h"

enum { MW_GRAIN_BITS = 8, MW_GRAIN = MEMWHY_POOL_ALIGNMENT, MW_SIZE_BITS = 56, MW_LABEL_SIZE = 64 };

enum mw_block_state {
    MW_BLOCK_SPARE,   /* the record is unused */
    MW_BLOCK_EDGE,    /* stands for both ends of a region, so that every block has neighbours */
    MW_BLOCK_ABSENT,  /* addresses with no memory behind them */
    MW_BLOCK_FREE,    /* in the bins of its lane */
    MW_BLOCK_WAITING, /* freed, but other streams may still use it */
    MW_BLOCK_CACHED,  /* in a thread's cache */
    MW_BLOCK_LIVE,
};

/* A stream that uses a block, until it has passed its fence of this number. */
struct mw_mark {
    struct mw_mark *next;
    struct mw_lane *lane;
    uint64_t fence;
};

/* What few live blocks have. */
struct mw_remarks {
    struct mw_mark *marks;
    char label[MW_LABEL_SIZE];
};

struct mw_block {
    _Alignas(64) uintptr_t start;
    size_t size;
    struct mw_block *below;
    struct mw_block *above;
    union {
        struct mw_block *next; /* in whichever list it is */
        size_t requested;      /* if live */
    };
    union {
        struct mw_block **back;     /* if free: what points to it */
        struct mw_remarks *remarks; /* if live or waiting */
    };
    struct mw_lane *lane; /* where it is free, or was allocated */
    uint32_t fence;       /* if free on a stream: the low bits of the first that covers it */
    uint16_t bin;
    uint8_t state;
};

_Static_assert(sizeof(struct mw_block) == 64, "threads must not share the line of a record");

static inline uintptr_t mw_block_end(const struct mw_block *block)
{
    return block->start + block->size;
}

/* The class of a size, with 2^bits classes to each doubling. It rounds down. */
MW_INLINE unsigned mw_class_of(size_t size, unsigned bits)
{
    const size_t grains = size >> MW_GRAIN_BITS;
    const unsigned shift = 63 - (unsigned)__builtin_clzl(grains | 1U << bits) - bits;
    return (shift << bits) + (unsigned)(grains >> shift);
}

/* The smallest size of a class that is at least `size`, a multiple of the grain. */
MW_INLINE size_t mw_class_ceiling(size_t size, unsigned bits)
{
    const size_t step = (size_t)1 << (63 - __builtin_clzl(size | MW_GRAIN << bits)) >> bits;
    return mw_round_up(size, step);
}
