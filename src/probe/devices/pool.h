/* A pool is the domain of a device or of a framework's allocator. Beside its sites it keeps an
 * entry in the ledger for every block and region, from which a reader works out its holes. */
#pragma once

#include "probe/core/stacks.h"

/* Describes one framework's or driver's pools. The file that hooks it defines one of these. */
struct mw_pool_type {
    const char *prefix; /* of its domains' names */
    enum mw_pool_kind kind;
};

/* Zeroed, it is empty. */
struct mw_entry_map {
    uint32_t lock;
    struct mw_range *root;
    struct mw_range *spare;
};

struct mw_new_entry {
    enum mw_entry_kind kind;
    uintptr_t address;
    uint64_t size;   /* requested */
    uint64_t extent; /* taken up */
    uint32_t site;
    uintptr_t owner; /* a context or an allocator, whose end frees it */
};

struct mw_pool {
    struct mw_domain domain;
    struct mw_ledger_pool *ledger;
    struct mw_pool *next;
    uint32_t held_lock;
    uint64_t next_measure_time; /* of a device */

    /* A device's blocks are in its driver's map instead: a free does not name the device. */
    struct mw_entry_map blocks;
    struct mw_entry_map regions;
};

/* How many CUDA graphs are being captured now. */
extern int mw_graph_captures;

/* All pools, linked through `next`. */
struct mw_pool *mw_pools_first(void);

/* `id` tells the pools of one type apart, so that no name has to be built for each call: a device's
 * number, say, or an allocator's address. Returns NULL if the id is not known. */
struct mw_pool *mw_pool_find(const struct mw_pool_type *type, uint64_t id);

/* Like mw_pool_find, but gives an unknown id to the pool whose name is the prefix and `name`,
 * creating that if need be. Returns NULL if the ledger has no room. */
struct mw_pool *mw_pool_named(const struct mw_pool_type *type, uint64_t id, const char *name);
struct mw_pool *mw_pool_numbered(const struct mw_pool_type *type, uint64_t id, unsigned number);
void mw_pool_forget_id(const struct mw_pool_type *type, uint64_t id);

/* Records a failure. `fill` is usually the pool's own. */
void mw_pool_fail(struct mw_pool *pool, struct mw_origin origin, uint64_t size,
                  struct mw_ledger_fill fill);

/* For a pool whose regions are not seen. */
void mw_pool_set_held(struct mw_pool *pool, uint64_t bytes);

/* Counts a block or a region. Returns NULL, and counts nothing, if the ledger has no room. */
struct mw_ledger_entry *mw_entry_open(struct mw_pool *pool, struct mw_new_entry fields);
void mw_entry_close(struct mw_pool *pool, struct mw_ledger_entry *entry);
void mw_entry_mark_freed(struct mw_pool *pool, struct mw_ledger_entry *entry, uint32_t site);
