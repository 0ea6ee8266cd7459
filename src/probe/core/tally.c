#include "probe/core/tally.h"

#include <stdlib.h>

#include "probe/core/accounts.h"
#include "probe/core/life.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"

/* A delta is flushed before it can overflow, or hide a change from the timeline. */
enum { MOST_DELTA_BYTES = 64 << 10, MOST_DELTA_FREES = 1 << 14 };

static MW_PER_IMAGE uint32_t tallies_created;
MW_PER_IMAGE struct mw_tally *mw_newest_tally;

static struct mw_tally *create_tally(struct mw_domain *domain)
{
    /* The first threads get large tables and later ones small: 8 MiB serve a thousand. */
    const uint32_t number = __atomic_fetch_add(&tallies_created, 1, __ATOMIC_RELAXED);
    const uint32_t capacity = number < 16 ? 8192 : number < 80 ? 1024 : 64;
    const size_t size = capacity * sizeof(struct mw_ledger_delta);
    struct mw_ledger_delta *deltas = mw_store_section(MW_SECTION_TALLY, size);
    struct mw_tally *tally = deltas ? mw_memory_take(sizeof *tally) : NULL;
    if (tally) {
        *tally = (struct mw_tally){.deltas = deltas, .mask = capacity - 1, .domain = domain};
        mw_store_commit(deltas, size);
        /* Publishes the tally to those who go through the list without a lock. */
        do
            tally->older = mw_peek(mw_newest_tally);
        while (!__atomic_compare_exchange_n(&mw_newest_tally, &tally->older, tally, true,
                                            __ATOMIC_RELEASE, __ATOMIC_RELAXED));
    }
    return tally;
}

struct mw_tally *mw_tally_acquire(struct mw_domain *domain)
{
    if (!mw_lock(&domain->lock, MW_LOCK_DOMAIN))
        return NULL;
    struct mw_tally *tally = domain->spare_tallies;
    if (tally)
        domain->spare_tallies = tally->next;
    else
        tally = create_tally(domain);
    if (tally) {
        tally->next = domain->tallies;
        domain->tallies = tally;
    }
    mw_unlock(&domain->lock);
    return tally;
}

static void settle_locked(struct mw_tally *tally)
{
    struct mw_domain *domain = tally->domain;
    mw_assert_locked(&domain->lock);
    mw_poke(domain->ledger->bytes, domain->ledger->bytes + tally->unsettled);
    mw_poke(tally->unsettled, 0);
}

/* The deltas are not flushed: a reader adds them up whether or not a thread owns them. */
void mw_tally_release(struct mw_tally *tally)
{
    struct mw_domain *domain = tally->domain;
    if (!mw_lock(&domain->lock, MW_LOCK_DOMAIN))
        return;
    settle_locked(tally);
    struct mw_tally **link = &domain->tallies;
    while (*link != tally)
        link = &(*link)->next;
    *link = tally->next;
    tally->next = domain->spare_tallies;
    domain->spare_tallies = tally;
    /* With fewer tallies the margin shrinks, and with none the peak is exact again. */
    mw_domain_consider_peak(domain, false);
    mw_poke(domain->peak_trigger, mw_min(domain->peak_trigger, domain->ledger->peak_bytes));
    mw_unlock(&domain->lock);
}

MW_INLINE void touch_delta(struct mw_ledger_delta *delta, uint32_t epoch)
{
    if (delta->epoch == epoch)
        return;
    delta->peak_bytes = delta->bytes;
    delta->peak_blocks = delta->blocks;
    /* The epoch publishes the saved amounts, and the fence keeps the next change behind it. */
    mw_publish(delta->epoch, epoch);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Flushing on time makes a site's generations the same with a tally as without. */
static uint16_t calls_until_update(const struct mw_ledger_site *site)
{
    const int left = mw_peek(site->call_limit) - mw_peek(site->pending_calls);
    return mw_peek(site->calls) > 1 ? (uint16_t)mw_max(left, 1) : 0;
}

/* Adds a delta to its site, and leaves it empty for `next_site`. While its amounts move it names no
 * site, so a reader can miss them but never finds them in both places. */
static MW_NOINLINE void flush_delta(const struct mw_domain *domain, struct mw_ledger_delta *delta,
                                    uint32_t next_site)
{
    const uint32_t id = delta->site;
    struct mw_ledger_site *site = mw_site_at(id);
    if (delta->calls)
        __builtin_prefetch(mw_life_at(id), 1); /* an update is nearly always due */
    bool empty =
        !(delta->calls || delta->blocks || delta->bytes || delta->peak_blocks || delta->peak_bytes);
    if (!empty && mw_lock(&site->lock, MW_LOCK_SITE)) {
        uint32_t epoch = mw_acquire(domain->ledger->epoch);
        touch_delta(delta, epoch);
        mw_site_touch(site, epoch);
        mw_poke(delta->site, MW_NO_SITE);
        __atomic_thread_fence(__ATOMIC_RELEASE);
        site->peak_bytes += delta->peak_bytes;
        site->peak_blocks += delta->peak_blocks;
        site->bytes += delta->bytes;
        site->blocks += delta->blocks;
        site->calls += delta->calls;
        site->allocated += delta->allocated;
        if (delta->calls)
            mw_life_count(id, site, delta->calls, site->bytes - delta->bytes + delta->least_bytes);
        else if (site->calls == 1)
            mw_life_note_only_free(id);
        mw_unlock(&site->lock);
    }
    *delta = (struct mw_ledger_delta){.site = MW_NO_SITE,
                                      .least_bytes = INT32_MAX,
                                      .call_limit = calls_until_update(mw_site_at(next_site))};
    mw_publish(delta->site, next_site);
}

static MW_NOINLINE void close_peak(struct mw_domain *domain)
{
    if (!mw_lock(&domain->lock, MW_LOCK_DOMAIN))
        return;
    mw_domain_consider_peak(domain, false);
    mw_unlock(&domain->lock);
}

static MW_NOINLINE void settle(struct mw_tally *tally, uint32_t site)
{
    struct mw_domain *domain = tally->domain;
    if (!mw_lock(&domain->lock, MW_LOCK_DOMAIN))
        return;
    settle_locked(tally);
    int64_t bytes = domain->ledger->bytes;
    if (mw_timeline_due(&domain->timeline, bytes))
        mw_timeline_mark(&domain->timeline, domain->ledger, site, 0);
    if (bytes > domain->peak_trigger)
        mw_domain_consider_peak(domain, true);
    mw_unlock(&domain->lock);
}

static void settle_account(struct mw_tally *tally)
{
    const int64_t bytes = tally->account_bytes;
    mw_poke(tally->account_bytes, 0);
    mw_account_change(tally->account, bytes);
}

/* Counts the change for its phase if `site` is a twin, and returns the original. */
static MW_NOINLINE uint32_t apply_to_twin(struct mw_tally *tally, uint32_t site, int32_t bytes,
                                          int32_t blocks)
{
    /* What a thread may hold back from an account, and so how far off a phase's peak can be. */
    enum { MOST_PENDING_BYTES = 16 << 10 };
    const struct mw_ledger_life *life = mw_life_at(site);
    if (!life->account)
        return site;
    struct mw_ledger_delta *delta = mw_tally_delta(tally, site);
    if (delta->site != site || abs(delta->bytes) > MOST_DELTA_BYTES ||
        abs(delta->blocks) > MOST_DELTA_FREES)
        flush_delta(tally->domain, delta, site);
    delta->bytes += bytes;
    delta->blocks = (int16_t)(delta->blocks + blocks);

    if (tally->account != life->account) {
        settle_account(tally);
        /* Publishes the account, whose parents a reader follows. */
        mw_publish(tally->account, (uint32_t)life->account);
    }
    mw_poke(tally->account_bytes, tally->account_bytes + bytes);
    if (llabs(tally->account_bytes) > MOST_PENDING_BYTES)
        settle_account(tally);
    return life->twin.original;
}

void mw_tally_apply(struct mw_domain *domain, struct mw_tally *tally, uint32_t site,
                    struct mw_change change)
{
    mw_assert(tally->domain == domain && change.bytes > -MW_SLACK && change.bytes < MW_SLACK);
    const struct mw_ledger_domain *ledger = domain->ledger;
    if (!change.is_call && mw_unlikely(mw_peek(domain->peak_open)))
        close_peak(domain);
    if (mw_unlikely(mw_peek(mw_has_phases)))
        site = apply_to_twin(tally, site, (int32_t)change.bytes, change.blocks);

    struct mw_ledger_delta *delta = mw_tally_delta(tally, site);
    if (mw_unlikely(delta->site != site))
        flush_delta(domain, delta, site);
    touch_delta(delta, mw_acquire(ledger->epoch));
    delta->bytes += (int32_t)change.bytes;
    delta->blocks = (int16_t)(delta->blocks + change.blocks);
    int64_t unsettled = tally->unsettled + change.bytes;
    mw_poke(tally->unsettled, unsettled);

    if (change.is_call) {
        delta->calls++;
        delta->allocated += (uint32_t)change.bytes;
        const int32_t surviving = (int32_t)mw_surviving(delta->bytes, change);
        delta->least_bytes = mw_min(delta->least_bytes, surviving);
        if (mw_unlikely(delta->bytes > MOST_DELTA_BYTES || delta->calls >= delta->call_limit))
            flush_delta(domain, delta, site);
        if (mw_unlikely(unsettled > MW_SLACK ||
                        mw_peek(ledger->bytes) + unsettled > mw_peek(domain->peak_trigger)))
            settle(tally, site);
    } else {
        if (mw_unlikely(delta->bytes < -MOST_DELTA_BYTES || delta->blocks < -MOST_DELTA_FREES ||
                        !delta->call_limit))
            flush_delta(domain, delta, site);
        if (mw_unlikely(unsettled < -MW_SLACK))
            settle(tally, site);
    }
}
