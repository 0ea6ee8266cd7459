/* A tally lets one thread count small heap blocks without writing to memory that others use.
 *
 * It is a direct-mapped table of deltas in the ledger, which a reader adds to the sites, and the
 * bytes that the thread has not yet settled with the domain's total. Any thread may free any
 * block, so deltas are signed.
 *
 * What is reported for the peak is always the true state at one moment, because deltas save
 * their share just as sites do. The slack only blurs which moment that is: a thread sees neither
 * the others' unsettled bytes nor a rise within the margin. The moment chosen is therefore below
 * the highest by less than 2 * MW_SLACK + MW_MARGIN for each tally in use. */
#pragma once

#include "probe/core/domain.h"

enum { MW_SLACK = 32 << 10 };

/* Returns NULL if the ledger has no room. */
struct mw_tally *mw_tally_acquire(void);
void mw_tally_release(struct mw_tally *tally);

MW_INLINE struct mw_ledger_delta *mw_tally_delta(const struct mw_tally *tally, uint32_t site)
{
    return &tally->deltas[site & tally->mask];
}

/* For a block smaller than MW_SLACK. */
void mw_tally_apply(struct mw_tally *tally, uint32_t site, struct mw_change change);
