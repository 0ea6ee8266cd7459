/* The domain of a device or of an allocator's pool. Beside its sites it keeps a record of every
 * live block and region in the ledger, from which a reader works out holes and maps. */
#pragma once

#include "probe/domain.h"
#include "probe/pools/register.h"

struct mw_pool {
    struct mw_domain domain;
    struct mw_ledger_pool *ledger;
    struct mw_pool *next;
    uint32_t held_lock;
    uint64_t next_measure_time; /* of a device */

    /* A device's blocks are in its driver's register instead: a free does not name the device. */
    struct mw_register blocks;
    struct mw_register regions;
};

extern struct mw_table mw_piece_table;

void mw_pools_reset(void);

/* A key stands for a pool, so that its name need not be made for each call. */
static inline uint64_t mw_pool_key(const char *prefix, uint64_t identity)
{
    return mw_mix(mw_hash_bytes(prefix, __builtin_strlen(prefix), 0) ^ identity) | 1;
}

/* NULL if the key is not known. */
struct mw_pool *mw_pool_find(uint64_t key);

/* Gives the key to the pool named `prefix` and `name`, which is made if need be. NULL if the ledger
 * has no room. */
struct mw_pool *mw_pool_name(uint64_t key, enum mw_pool_kind kind, const char *prefix,
                             const char *name);
struct mw_pool *mw_pool_number(uint64_t key, enum mw_pool_kind kind, const char *prefix,
                               unsigned number);
void mw_pool_forget_key(uint64_t key);

/* For a pool with its own registers. The stack is that of `origin`. */
void mw_pool_hand_out(struct mw_pool *pool, struct mw_piece block, const struct mw_origin *origin);
void mw_pool_take_back(struct mw_pool *pool, uintptr_t address, const struct mw_origin *origin);

/* For a pool whose regions are not seen. */
void mw_pool_set_held(struct mw_pool *pool, uint64_t bytes);

/* What a pool has in memory that went back to the driver is gone, whether it says so or not. */
void mw_pools_lose_range(uintptr_t start, uint64_t size, uint64_t stamp);

/* Counts a piece, and returns its record; NULL if there is no room, and then it is not counted. */
struct mw_ledger_entry *mw_pool_open(struct mw_pool *pool, struct mw_piece piece);
void mw_pool_close(struct mw_pool *pool, struct mw_ledger_entry *record);
void mw_pool_vacate(struct mw_pool *pool, struct mw_ledger_entry *record, uint32_t site);
