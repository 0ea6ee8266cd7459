/* A block is a range of addresses. The blocks of a region cover it exactly, and their records are
 * linked in address order. Records are reused but never freed while the pool exists, so a thread
 * without the pool's lock may read `start` and `state` of any record that it has ever seen. */
#pragma once

#include <assert.h>
#include <memwhy/pool.h>

#include "base/compiler.h"

/* Every block's address and size is a multiple of the grain. */
enum { MW_GRAIN_BITS = 8, MW_GRAIN = MEMWHY_POOL_ALIGNMENT, MW_SIZE_BITS = 56, MW_LABEL_SIZE = 64 };

enum mw_block_state {
    MW_BLOCK_SPARE,   /* the record is unused */
    MW_BLOCK_EDGE,    /* a sentinel for both ends of a region, so every block has neighbours */
    MW_BLOCK_ABSENT,  /* reserved addresses that are not mapped */
    MW_BLOCK_FREE,    /* a "hole", in the bins of its lane */
    MW_BLOCK_WAITING, /* freed, but other streams may still use it */
    MW_BLOCK_CACHED,  /* in a thread's cache */
    MW_BLOCK_LIVE,
};

/* Says that a stream uses a block. Once the block is freed, it waits for that stream's `fence`. */
struct mw_mark {
    struct mw_mark *next;
    struct mw_lane *lane;
    uint64_t fence;
};

/* Allocated only for the few blocks that have a label or marks. */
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
        struct mw_block **back;     /* if free or absent: the link that points to it */
        struct mw_remarks *remarks; /* if live or waiting */
    };
    struct mw_lane *lane; /* where it is free, or was allocated */
    uint32_t fence;       /* if free on a stream: low bits of the first fence after the free */
    uint16_t bin;
    uint8_t state;
};

_Static_assert(sizeof(struct mw_block) == 64, "threads must not share a record's cache line");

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

/* Rounds a multiple of the grain up to the nearest size at which a class starts. */
MW_INLINE size_t mw_class_ceiling(size_t size, unsigned bits)
{
    const size_t step = (size_t)1 << (63 - __builtin_clzl(size | MW_GRAIN << bits)) >> bits;
    return mw_round_up(size, step);
}
