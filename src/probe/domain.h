/* A domain is one kind of memory, with its sites, its total and its peak.
 *
 * Changes made here go straight into the ledger under the domain's lock, and are exact. A thread
 * that is busy with small heap blocks among other threads uses a tally instead (tally.h). */
#pragma once

#include "probe/sites.h"
#include "probe/timeline.h"

struct mw_domain {
    /* Read on every call and seldom written. */
    _Alignas(64) struct mw_ledger_domain *ledger;
    uint64_t salt; /* keeps its sites apart from other domains' with the same stack */
    uint32_t id;
    uint32_t unnamed_site;
    int64_t peak_trigger; /* a thread that sees more than this looks for a new peak */
    bool peak_open;       /* tallies may have raised the peak since; the next free looks */
    bool awaits_retry;    /* a request has failed */

    _Alignas(64) uint32_t lock;
    struct mw_timeline timeline;
};

struct mw_change {
    int64_t bytes;
    int32_t blocks;
    bool is_call; /* an allocation call, as against a free or a piece of a split mapping */
};

static inline struct mw_change mw_allocation(uint64_t size)
{
    return (struct mw_change){(int64_t)size, 1, true};
}

static inline struct mw_change mw_release(uint64_t size)
{
    return (struct mw_change){-(int64_t)size, -1, false};
}

extern struct mw_domain mw_heap;

/* Also creates mw_heap. */
MW_MUST_CHECK bool mw_domains_reset(void);

/* Fails if the ledger has no room. */
MW_MUST_CHECK bool mw_domain_init(struct mw_domain *domain, const char *name);

void mw_domain_apply(struct mw_domain *domain, uint32_t site, struct mw_change change);

/* For tally.c, with the domain's lock held: makes this moment the peak if it is the highest. */
void mw_domain_consider_peak(struct mw_domain *domain, bool rising);

/* Saves what the site held at the latest peak, if this is its first change since. */
MW_INLINE void mw_site_touch(struct mw_ledger_site *site, uint32_t epoch)
{
    if (site->epoch == epoch)
        return;
    site->peak_bytes = site->bytes;
    site->peak_blocks = site->blocks;
    mw_publish(site->epoch, epoch);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}
