#include "probe/core/sites.h"

#include "probe/core/lock.h"

MW_PER_IMAGE struct mw_table mw_site_table;
static MW_PER_IMAGE uint32_t lock;

bool mw_site_create(uint32_t node, uint32_t domain_id, uint32_t *ret)
{
    const struct mw_ledger_site site = {.node = node, .domain = domain_id};
    if (!mw_lock(&lock, MW_LOCK_SITE_TABLE))
        return false;
    const bool has_room = mw_table_append(&mw_site_table, MW_SECTION_SITES, &site, sizeof site);
    if (has_room)
        *ret = mw_site_table.count - 1;
    mw_unlock(&lock);
    return has_room;
}
