/* Finds the entries of devices and pools by address. A driver's free is recorded after it has
 * succeeded, and by then another thread may have got the same address. So a call takes a stamp (a
 * sequence number) beforehand, and a removal leaves newer entries alone. */
#pragma once

#include "probe/devices/pool.h"

/* The stamp for a removal that is recorded before it happens. */
#define MW_ANY_STAMP UINT64_MAX

uint64_t mw_entry_stamp(void);

/* Removes any entries that the new one overlaps, since their release must have been missed. */
void mw_entry_map_add(struct mw_entry_map *map, struct mw_pool *pool, struct mw_new_entry fields);

/* Returns the extent of the entry that started at `address`, or 0. */
uint64_t mw_entry_map_remove(struct mw_entry_map *map, uintptr_t address, uint64_t stamp);
void mw_entry_map_remove_range(struct mw_entry_map *map, uintptr_t start, uint64_t size,
                               uint64_t stamp);
/* Removes just those addresses from regions, which may leave a part on either side. */
void mw_entry_map_cut(struct mw_entry_map *map, uintptr_t start, uint64_t size);
void mw_entry_map_remove_owned(struct mw_entry_map *map, uintptr_t owner, uint64_t stamp);

/* Frees a block, and remembers who did until its addresses are used again. */
void mw_entry_map_mark_freed(struct mw_entry_map *map, uintptr_t address, uint32_t site);

void mw_entry_map_label(struct mw_entry_map *map, uintptr_t address, const char *label);

/* Record that the pool has allocated or freed a block, at the stack of `origin`. */
void mw_pool_hand_out(struct mw_pool *pool, struct mw_new_entry block, struct mw_origin origin);
void mw_pool_take_back(struct mw_pool *pool, uintptr_t address, struct mw_origin origin);

/* Removes every pool's entries from memory that has gone back to the driver. */
void mw_pools_lose_range(uintptr_t start, uint64_t size, uint64_t stamp);
