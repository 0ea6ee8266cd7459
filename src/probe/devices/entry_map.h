/* Pieces of devices and pools, by address. The ledger has a record of each; this finds it again.
 *
 * A driver's free is recorded once it has succeeded, and by then another thread may have got the
 * same address. So a call takes a stamp beforehand, and a removal spares whatever came later. */
#pragma once

#include "probe/devices/pool.h"

/* For those who note a removal before it happens. */
#define MW_ANY_STAMP UINT64_MAX

uint64_t mw_entry_stamp(void);

/* It replaces whatever it overlaps: that must have gone unseen. */
void mw_entry_map_add(struct mw_entry_map *map, struct mw_pool *pool, struct mw_new_entry fields);

/* Returns the extent of the fields that started at `address`, or 0. */
uint64_t mw_entry_map_remove(struct mw_entry_map *map, uintptr_t address, uint64_t stamp);
void mw_entry_map_remove_range(struct mw_entry_map *map, uintptr_t start, uint64_t size,
                               uint64_t stamp);
/* Removes just those addresses from regions, which may leave a part on either side. */
void mw_entry_map_cut(struct mw_entry_map *map, uintptr_t start, uint64_t size);
void mw_entry_map_remove_owned(struct mw_entry_map *map, uintptr_t owner, uint64_t stamp);

/* Frees a block, and remembers who did until its addresses are used again. */
void mw_entry_map_mark_freed(struct mw_entry_map *map, uintptr_t address, uint32_t site);

void mw_entry_map_label(struct mw_entry_map *map, uintptr_t address, const char *label);

/* For a pool with its own registers. The stack is that of `origin`. */
void mw_pool_hand_out(struct mw_pool *pool, struct mw_new_entry block,
                      const struct mw_origin *origin);
void mw_pool_take_back(struct mw_pool *pool, uintptr_t address, const struct mw_origin *origin);

/* What a pool has in memory that went back to the driver is gone, whether it says so or not. */
void mw_pools_lose_range(uintptr_t start, uint64_t size, uint64_t stamp);
