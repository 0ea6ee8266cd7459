/* From any address to the block that it lies in, or to what else is there. */
#pragma once

#include "probe/check/misuse.h"
#include "probe/core/ranges.h"

/* The table of blocks finds a large one only by its start, so they are kept in order here too. */
void mw_lookup_add_large(uintptr_t start, size_t size, uint32_t site);
void mw_lookup_remove_large(uintptr_t start);

/* The lowest that ends above `address`, or NULL. Only while the other threads are stopped. */
const struct mw_range *mw_lookup_large_above(uintptr_t address);

/* A block's red zone counts as part of it. */
MW_MUST_CHECK bool mw_lookup_live(uintptr_t address, struct mw_known_block *ret);

bool mw_is_on_own_stack(uintptr_t address);

/* Also searches the quarantine, and so is slow. */
struct mw_known_block mw_lookup_any(uintptr_t address);
