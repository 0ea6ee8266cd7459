/* Records when each site was in use, and how much of its memory survived. analysis/growth.h finds
 * leaks in that.
 *
 * The clock is work, not time: it counts allocation calls, so the same calls leave the same record
 * however fast they come. A site's life says when its first and its last call came. Once a site
 * keeps some memory it also gets a history, in which its own calls are cut into generations of
 * equal length. Each has a floor: the least that the site held during it, and so what survived it.
 * When the generations run out, neighbours merge.
 *
 * A call only lowers the floor and counts itself. The rest is done in an update, which comes after
 * each of the first calls and then after at most a sixteenth of the calls so far. */
#pragma once

#include "probe/core/sites.h"

/* All of these need the site's lock. */
void mw_life_update(uint32_t id, struct mw_ledger_site *site);

/* For a free at a site that has had only one call. */
void mw_life_note_only_free(uint32_t id);

/* For `calls` allocation calls that are already in the site's counters. `least_bytes` is the least
 * that it held before any of them. */
MW_INLINE void mw_life_count(uint32_t id, struct mw_ledger_site *site, uint16_t calls,
                             int64_t least_bytes)
{
    const int64_t least_kib = mw_max(least_bytes, 0) >> 10;
    site->floor_kib = (uint32_t)mw_min(least_kib, site->floor_kib);
    site->pending_calls += calls;
    if (mw_unlikely(site->pending_calls >= site->call_limit))
        mw_life_update(id, site);
}
