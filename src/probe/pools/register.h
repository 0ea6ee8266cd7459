/* Pieces of devices and pools, by address. The ledger has a record of each; this finds it again.
 *
 * A driver's free is recorded once it has succeeded, and by then another thread may have got the
 * same address. So a call takes a stamp beforehand, and a removal spares whatever came later. */
#pragma once

#include "ledger/layout.h"

struct mw_pool;

/* Zeroed, it is empty. */
struct mw_register {
    uint32_t lock;
    struct mw_range *root;
    struct mw_range *spare;
};

struct mw_piece {
    enum mw_entry_kind kind;
    uintptr_t address;
    uint64_t size;   /* requested */
    uint64_t extent; /* taken up */
    uint32_t site;
    uintptr_t owner; /* a context or an allocator, whose end frees it */
};

/* For those who note a removal before it happens. */
#define MW_ANY_STAMP UINT64_MAX

uint64_t mw_register_stamp(void);

/* It replaces whatever it overlaps: that must have gone unseen. */
void mw_register_add(struct mw_register *set, struct mw_pool *pool, struct mw_piece piece);

/* Returns the extent of the piece that started at `address`, or 0. */
uint64_t mw_register_remove(struct mw_register *set, uintptr_t address, uint64_t stamp);
void mw_register_remove_range(struct mw_register *set, uintptr_t start, uint64_t size,
                              uint64_t stamp);
/* Removes just those addresses from regions, which may leave a part on either side. */
void mw_register_cut(struct mw_register *set, uintptr_t start, uint64_t size);
void mw_register_remove_owned(struct mw_register *set, uintptr_t owner, uint64_t stamp);

/* Frees a block, and remembers who did until its addresses are used again. */
void mw_register_vacate(struct mw_register *set, uintptr_t address, uint32_t site);

void mw_register_label(struct mw_register *set, uintptr_t address, const char *label);
