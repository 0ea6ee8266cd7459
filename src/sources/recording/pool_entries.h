/* Sums up a ledger's entries: the blocks and regions of a device or a pool. */
#pragma once

#include "sources/recording/image.h"

/* The pool of the domain that has this id, or NULL. */
const struct mw_ledger_pool *mw_ledger_pool_of(const struct mw_ledger *ledger, uint32_t domain);

/* As it is at the end, or now. */
struct mw_pool_use *mw_pool_use_read(struct mw_image *image, const struct mw_ledger_pool *pool);

/* Adds the largest sites, sizes, contents and map, from the entries as they were at the failure. */
void mw_failure_read_entries(struct mw_image *image, const struct mw_ledger_pool *pool,
                             const struct mw_buffer *copy, struct mw_failure *failure);
