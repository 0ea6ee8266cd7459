/* Records a failed request and what was live at that moment, since the program may free it all
 * before it ends. The room is reserved at the start: there may be none at a failure. */
#pragma once

#include "probe/core/domain.h"

MW_MUST_CHECK bool mw_failures_reset(void);

/* Call it outside the domain's lock. */
void mw_failure_note(struct mw_domain *domain, uint32_t site, uint64_t size);

/* The same for a device or a pool. `entries` is copied, if the ledger has room. */
void mw_failure_note_in_pool(struct mw_domain *domain, uint32_t site, uint64_t size,
                             struct mw_ledger_fill fill, const struct mw_table *entries);

/* Call it outside the domain's lock, for each success while `awaits_retry` is set. */
void mw_failure_consider_retry(struct mw_domain *domain, uint32_t site, uint64_t size);

/* mw_domain_apply, which also notices an allocation that makes up for a failure. */
MW_INLINE void mw_count(struct mw_domain *domain, uint32_t site, struct mw_change change)
{
    mw_domain_apply(domain, site, change);
    if (change.is_call && mw_unlikely(mw_peek(domain->awaits_retry)))
        mw_failure_consider_retry(domain, site, (uint64_t)change.bytes);
}
