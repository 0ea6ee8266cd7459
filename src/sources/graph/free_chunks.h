/* Reads glibc's arenas and its threads' caches. The chunks in a cache or a fast bin are free, but
 * their headers say that they are in use. */
#pragma once

#include "sources/graph/scan.h"

/* The address of the main arena's `struct mw_arena`, or 0. */
uint64_t mw_find_main_arena(struct mw_target *target);

/* Removes those chunks from a list in order of address. */
void mw_drop_free_chunks(struct mw_target *target, uint64_t main_arena, mw_nodes *chunks);
