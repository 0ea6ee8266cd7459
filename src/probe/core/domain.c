#include "probe/core/domain.h"

#include <string.h>

#include "base/clock.h"
#include "probe/core/accounts.h"
#include "probe/core/life.h"
#include "probe/core/lock.h"

struct mw_domain mw_heap;

static MW_PER_IMAGE struct {
    uint32_t lock;
    uint32_t count;
} domains;

bool mw_domain_init(struct mw_domain *domain, const char *name)
{
    if (!mw_lock(&domains.lock, MW_LOCK_NEW_DOMAIN))
        return false;
    *domain = (struct mw_domain){.id = domains.count,
                                 .salt = mw_mix(domains.count),
                                 .timeline.total_in_header =
                                     domain == &mw_heap ? &mw_header->heap_bytes : NULL};
    struct mw_ledger_domain *ledger = NULL;
    if (mw_site_create(MW_UNNAMED_NODE, domain->id, &domain->unnamed_site))
        ledger = mw_store_section(MW_SECTION_DOMAIN, sizeof *ledger);
    if (ledger) {
        stpncpy(ledger->name, name, sizeof ledger->name - 1);
        mw_store_commit(ledger, sizeof *ledger);
        domain->ledger = ledger;
        domains.count++;
    }
    mw_unlock(&domains.lock);
    return ledger;
}

MW_NOINLINE void mw_domain_consider_peak(struct mw_domain *domain, bool rising)
{
    struct mw_ledger_domain *ledger = domain->ledger;
    mw_assert_locked(&domain->lock);
    int64_t total = ledger->bytes;
    int64_t margin = 0;
    const struct mw_tally *own = NULL;
    for (const struct mw_tally *tally = domain->tallies; tally; tally = tally->next) {
        total += mw_peek(tally->unsettled);
        if (tally == mw_local.tally || tally == mw_local.library_tally)
            own = tally;
        else
            margin += MW_MARGIN;
    }
    if (total > ledger->peak_bytes) {
        ledger->peak_bytes = total;
        /* Publishes the new peak. A thread that sees it late errs within its margin. */
        mw_publish(ledger->epoch, ledger->epoch + 1);
        /* The coarse clock is several times cheaper; the timeline has read the fine one lately. */
        if (rising)
            ledger->peak_time =
                mw_max(mw_clock_read(CLOCK_MONOTONIC_COARSE), domain->timeline.marked_time);
    }
    if (rising)
        mw_poke(domain->peak_trigger, ledger->bytes + (own ? own->unsettled : 0) + margin);
    mw_poke(domain->peak_open, rising && margin);
}

MW_INLINE void change_site(uint32_t id, const struct mw_ledger_domain *ledger,
                           struct mw_change change)
{
    struct mw_ledger_site *site = mw_site_at(id);
    if (!mw_lock(&site->lock, MW_LOCK_SITE))
        return;
    mw_site_touch(site, ledger->epoch);
    site->bytes += change.bytes;
    site->blocks += change.blocks;
    if (change.is_call) {
        site->calls += (uint64_t)mw_max(change.blocks, 1); /* a sampled one stands for many */
        site->allocated += (uint64_t)change.bytes;
        mw_life_count(id, site, 1, mw_surviving(site->bytes, change));
    } else if (mw_unlikely(site->calls == 1)) {
        mw_life_note_only_free(id);
    }
    mw_unlock(&site->lock);
}

/* Counts the change for its phase if `id` is a twin, and returns the original site. */
static MW_NOINLINE uint32_t apply_to_twin(uint32_t id, int64_t bytes, int32_t blocks)
{
    const struct mw_ledger_life *life = mw_life_at(id);
    struct mw_ledger_site *site = mw_site_at(id);
    if (!life->account)
        return id;
    if (mw_lock(&site->lock, MW_LOCK_SITE)) {
        site->bytes += bytes;
        site->blocks += blocks;
        mw_unlock(&site->lock);
        mw_account_change(life->account, bytes);
    }
    return life->twin.original;
}

void mw_domain_apply(struct mw_domain *domain, uint32_t site, struct mw_change change)
{
    struct mw_ledger_domain *ledger = domain->ledger;
    mw_assert(site < mw_peek(mw_site_table.count) && mw_life_at(site)->domain == domain->id);
    if (mw_unlikely(mw_peek(mw_has_phases)))
        site = apply_to_twin(site, change.bytes, change.blocks);
    if (!mw_lock(&domain->lock, MW_LOCK_DOMAIN))
        return;
    if (change.bytes < 0 && mw_unlikely(domain->peak_open))
        mw_domain_consider_peak(domain, false);
    change_site(site, ledger, change);
    int64_t bytes = ledger->bytes + change.bytes;
    mw_poke(ledger->bytes, bytes);
    if (mw_unlikely(mw_timeline_due(&domain->timeline, bytes)))
        mw_timeline_mark(&domain->timeline, ledger, site, change.bytes);
    if (change.bytes > 0 && mw_unlikely(bytes > domain->peak_trigger))
        mw_domain_consider_peak(domain, true);

    mw_unlock(&domain->lock);
}
