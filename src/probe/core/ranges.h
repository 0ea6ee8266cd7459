/* A set of disjoint address ranges, in order: a treap whose priorities are hashes. */
#pragma once

#include "base/compiler.h"

struct mw_range {
    uintptr_t start;
    uintptr_t end;
    uint64_t stamp;
    uint32_t site;
    uint32_t kind;
    struct mw_range *lower;
    struct mw_range *higher;
};

/* The lowest range that ends above `address`, or NULL. */
struct mw_range *mw_ranges_above(struct mw_range *root, uintptr_t address);

/* The caller owns the storage. A range may shrink while it is in the set. */
void mw_ranges_insert(struct mw_range **root, struct mw_range *range);
void mw_ranges_remove(struct mw_range **root, struct mw_range *range);
