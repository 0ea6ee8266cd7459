#include "probe/core/life.h"

#include "base/clock.h"
#include "probe/core/lock.h"
#include "probe/python/interpreter.h"

/* A site gets a history once this much survives. Only a few percent of sites keep that much. */
enum { LEAST_FLOOR_KIB = 4, MOST_HISTORIES = 1 << 24 };

/* Without a history, the calls between two updates double after every 16 updates, up to 2^7. More
 * would delay the history of a leak that starts late. */
enum { UPDATES_PER_DOUBLING = 16, LONGEST_SHIFT = 7 };

/* Keeps the clock of work moving, and the counts within 16 bits. */
enum { MOST_PENDING_CALLS = 4096 };

static MW_PER_IMAGE struct {
    uint32_t lock;
    struct mw_table table;
} histories;

static uint64_t advance_work(uint64_t calls)
{
    const uint64_t work = __atomic_add_fetch(&mw_header->work, calls, __ATOMIC_RELAXED);
    const bool is_ending = mw_interpreter_is_ending(); /* an interpreter can be started again */
    if (is_ending != !!mw_peek(mw_header->teardown_work))
        mw_poke(mw_header->teardown_work, is_ending ? work : 0);
    return work;
}

static void start_history(uint32_t id, struct mw_ledger_life *life)
{
    static struct mw_ledger_history empty; /* too large for the stack of a hook */
    if (!mw_lock(&histories.lock, MW_LOCK_HISTORIES))
        return;
    empty.site = id;
    if (histories.table.count + 1 < MOST_HISTORIES &&
        mw_table_append(&histories.table, MW_SECTION_HISTORIES, &empty, sizeof empty))
        life->history = histories.table.count % MOST_HISTORIES;
    mw_unlock(&histories.lock);
}

static void merge_generations(struct mw_ledger_history *history)
{
    for (size_t at = 0; at < MW_GENERATIONS / 2; at++) {
        const struct mw_ledger_generation *pair = &history->generations[2 * at];
        const uint64_t floor = mw_min(pair[0].floor, pair[1].floor);
        history->generations[at] = pair[1];
        history->generations[at].floor = floor;
    }
    mw_publish(history->count, MW_GENERATIONS / 2);
    history->shift++;
}

static void end_generation(struct mw_ledger_history *history, struct mw_ledger_site *site,
                           uint64_t work)
{
    mw_assert(history->count < MW_GENERATIONS);
    history->generations[history->count] =
        (struct mw_ledger_generation){work, mw_now(), site->calls, site->floor_kib * MW_KIB};
    history->bytes = site->bytes;
    history->blocks = site->blocks;
    /* Publishes the generation to a live reader. */
    mw_publish(history->count, history->count + 1);
    if (history->count == MW_GENERATIONS)
        merge_generations(history);
    history->calls_left = INT64_C(1) << history->shift;
    site->floor_kib = UINT32_MAX;
}

MW_NOINLINE void mw_life_update(uint32_t id, struct mw_ledger_site *site)
{
    mw_assert_locked(&site->lock);
    struct mw_ledger_life *life = mw_life_at(id);
    life->last_work = advance_work(site->pending_calls);
    if (!life->first_work) {
        life->first_work = life->last_work;
        life->first_millisecond = (uint32_t)((mw_now() - mw_header->start_time) / MW_MILLISECOND);
    }
    if (!life->history && site->floor_kib >= LEAST_FLOOR_KIB)
        start_history(id, life);
    if (life->history) {
        struct mw_ledger_history *history =
            mw_table_at(&histories.table, life->history - 1, sizeof *history);
        if ((history->calls_left -= site->pending_calls) <= 0)
            end_generation(history, site, life->last_work);
        site->call_limit = (uint16_t)mw_min(history->calls_left, MOST_PENDING_CALLS);
    } else {
        const int shift = mw_max(life->updates / UPDATES_PER_DOUBLING - 1, 0);
        if (shift < LONGEST_SHIFT)
            life->updates++;
        site->call_limit = (uint16_t)(1 << shift);
        site->floor_kib = UINT32_MAX;
    }
    site->pending_calls = 0;
}

MW_NOINLINE void mw_life_note_only_free(uint32_t id)
{
    mw_life_at(id)->last_work = advance_work(1);
}
