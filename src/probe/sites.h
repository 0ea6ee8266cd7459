/* From the stack that a hook was called on to its site in the ledger. */
#pragma once

#include "probe/arch.h"
#include "probe/store.h"

struct mw_domain;

extern struct mw_table mw_site_table;

MW_MUST_CHECK bool mw_sites_reset(void);

MW_INLINE struct mw_ledger_site *mw_site_at(uint32_t id)
{
    return mw_table_at(&mw_site_table, id, sizeof(struct mw_ledger_site));
}

/* Never fails: a stack that finds no room is charged to the domain's unnamed site. */
uint32_t mw_site_of_caller(const struct mw_domain *domain, const struct mw_origin *origin);

MW_MUST_CHECK bool mw_site_create_unnamed(uint32_t domain_id, uint32_t *ret);
