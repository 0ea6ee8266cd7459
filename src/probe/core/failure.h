/* Freezes what was live when a request failed. Unwinding will free it before the program ends, and
 * there may be no memory to be had then, so the room is set aside at the start. */
#pragma once

#include "probe/core/domain.h"

MW_MUST_CHECK bool mw_failures_reset(void);

/* Call it outside the domain's lock. */
void mw_failure_note(struct mw_domain *domain, uint32_t site, uint64_t size);

/* Likewise, for a device or a pool. Its pieces are copied, if the ledger has room. */
void mw_failure_note_in_pool(struct mw_domain *domain, uint32_t site, uint64_t size,
                             struct mw_ledger_fill fill, const struct mw_table *entries);

/* With the domain's lock held, when an allocation has succeeded since one failed. */
void mw_failure_consider_retry(struct mw_domain *domain, uint32_t site, uint64_t size);

/* mw_domain_apply, which also notices an allocation that makes up for a failure. */
MW_INLINE void mw_count(struct mw_domain *domain, uint32_t site, struct mw_change change)
{
    mw_domain_apply(domain, site, change);
    if (change.is_call && mw_unlikely(mw_peek(domain->awaits_retry)))
        mw_failure_consider_retry(domain, site, (uint64_t)change.bytes);
}
