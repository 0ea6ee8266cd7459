/* A set of disjoint address ranges, in order: a treap whose priorities are hashes. */
#pragma once

#include "ledger/tables.h"

/* The lowest range that ends above `address`, or NULL. */
struct mw_range *mw_ranges_above(struct mw_range *root, uintptr_t address);

/* The caller owns the storage. A range may shrink while it is in the set. */
void mw_ranges_insert(struct mw_range **root, struct mw_range *range);
void mw_ranges_remove(struct mw_range **root, struct mw_range *range);
