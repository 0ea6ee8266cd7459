/* A program that imports for ten seconds and then leaks for two has no growth over its whole run.
 * So each large place is followed by itself, from the time when it first shows. */
#include "analysis/growth.h"

#include "base/text.h"

#define LEAST_RISE (4 * MW_MIB)
#define LEAST_RISE_IN_A_LOG (256 * MW_KIB) /* Massif is given small examples */

enum { LEAST_DROPS = 8 };

struct search {
    const struct mw_blame *blame;
    const struct mw_process *process;
    const struct mw_domain *domain;
    uint64_t end_time;                         /* of the program's own work */
    uint64_t unseen_teardown;                  /* how much earlier that may have been */
    struct mw_place (*places)[MW_TICK_SHARES]; /* of each tick's shares */
    mw_places at_peak;                         /* found when first needed */
    struct mw_growth best;
};

static uint64_t rise_of(const struct mw_growth *growth)
{
    return growth->domain ? growth->profile.top - growth->profile.baseline : 0;
}

static uint64_t weight_of(const struct mw_growth *growth)
{
    return growth->domain ? mw_domain_weigh(growth->domain, rise_of(growth)) : 0;
}

static const mw_places *places_at_peak(struct search *search)
{
    if (!search->at_peak.items)
        search->at_peak = mw_places_find(search->blame, search->domain, MW_AT_PEAK);
    return &search->at_peak;
}

/* Estimates the blocks of the structure that the place belongs to: its own, and some of those that
 * other places freed before the end, in proportion to their share of the bytes. */
static uint64_t blocks_around(struct search *search, mw_frame_id frame)
{
    const struct mw_holding *whole = &search->domain->usage.at[MW_AT_PEAK];
    struct mw_holding own = {0};
    mw_vec_each (place, places_at_peak(search))
        if (frame && mw_same_place(search->blame->stacks, place->frame, frame))
            own = place->holding;
    const uint64_t freed = mw_rest(whole->blocks, search->domain->usage.at[MW_AT_END].blocks);
    const double others = mw_percent(mw_rest(whole->bytes, own.bytes), whole->bytes) / 100;
    return own.blocks + (uint64_t)((double)mw_min(mw_rest(freed, own.blocks), UINT32_MAX) * others);
}

/* How long it takes to build such a structure at full speed. Memory that was gathered faster than
 * this, and then freed, is taken for a result and not for a leak. */
static uint64_t time_of_work(struct search *search, mw_frame_id frame)
{
    const uint64_t time_per_block = MW_SECOND / 50000;
    const uint64_t most_blocks = 500000;
    return MW_SECOND / 2 + mw_min(blocks_around(search, frame), most_blocks) * time_per_block;
}

/* Leaves out the pause at the start of Python's shutdown, which would look like a plateau. That is
 * done only for a loop, known by the temporaries that it frees, and for a quarter of its time. */
static uint64_t end_of_work_for(const struct search *search, uint64_t start, uint64_t top)
{
    size_t drops = 0;
    uint64_t level = 0;
    mw_vec_each (tick, &search->domain->timeline) {
        if (tick->time >= start && tick->time < search->end_time)
            drops += mw_rest(mw_max(level, tick->bytes), tick->last_bytes) > top / 100;
        level = tick->last_bytes;
    }
    const uint64_t most = drops < LEAST_DROPS ? 0 : mw_rest(search->end_time, start) / 4;
    return search->end_time - mw_min(search->unseen_teardown, most);
}

static void consider(struct search *search, const mw_timeline *series, mw_frame_id frame)
{
    uint64_t top = 0;
    mw_vec_each (tick, series)
        top = mw_max(top, tick->bytes);
    if (!top)
        return;
    const struct mw_tick *first = series->items;
    const struct mw_tick *last = mw_vec_last(series);
    const bool is_released = last->last_bytes < top / 2;
    while (first->bytes <= top / 100)
        first++;
    while (is_released && last > first && last->bytes < top / 2)
        last--;
    const uint64_t end_of_work = end_of_work_for(search, first->time, top);
    const uint64_t end = is_released ? mw_min(last->time, end_of_work) : end_of_work;
    const uint64_t span = end - mw_min(first->time, end);
    if (mw_rest(end_of_work, end) > span / 8)
        return;

    const mw_timeline window = {(struct mw_tick *)first, (size_t)(last - first) + 1};
    const struct mw_growth growth = {search->domain,
                                     mw_profile_of(&window, first->time, end, frame), frame};
    const bool is_sparse = !search->process->has.timeline;
    if (growth.profile.shape != MW_GROWTH ||
        rise_of(&growth) < (is_sparse ? LEAST_RISE_IN_A_LOG / 2
                            : frame   ? LEAST_RISE / 2
                                      : LEAST_RISE) ||
        (!is_sparse && is_released && span < time_of_work(search, frame)))
        return;
    /* Growth at a known place is preferred to growth of the total. */
    const bool has_place = search->best.frame;
    if (has_place == !!frame ? weight_of(&growth) > weight_of(&search->best) : frame != 0)
        search->best = growth;
}

static void follow_place(struct search *search, size_t count, mw_frame_id frame)
{
    mw_autovec mw_timeline series = {0};
    for (size_t at = 0; at < count; at++) {
        const struct mw_tick *tick = &search->domain->timeline.items[at];
        uint64_t bytes = 0;
        for (size_t i = 0; i < MW_TICK_SHARES; i++)
            if (mw_same_place(search->blame->stacks, search->places[at][i].frame, frame))
                bytes += tick->shares[i].bytes;
        mw_vec_push(&series, {tick->time, bytes, mw_min(bytes, tick->last_bytes)});
    }
    consider(search, &series, frame);
}

static void follow_places(struct search *search, size_t count)
{
    mw_autovec mw_frame_list followed = {0};
    search->places = mw_zalloc(count, sizeof *search->places);
    for (size_t at = 0; at < count; at++) {
        const struct mw_share *shares = search->domain->timeline.items[at].shares;
        for (size_t i = 0; i < MW_TICK_SHARES && shares[i].bytes; i++) {
            const struct mw_place place =
                mw_place_of(search->blame, search->domain, shares[i].stack);
            search->places[at][i] = place;
            bool is_new =
                place.frame && !place.is_import && shares[i].bytes >= LEAST_RISE / MW_TICK_SHARES;
            mw_vec_each (frame, &followed)
                is_new &= !mw_same_place(search->blame->stacks, *frame, place.frame);
            if (is_new)
                mw_vec_push(&followed, place.frame);
        }
    }
    mw_vec_each (frame, &followed)
        follow_place(search, count, *frame);
    free(search->places);
}

/* The bytes that cannot be a leak: those of imports, of malloc's mappings and of single blocks. */
static uint64_t innocent_by_place(struct search *search)
{
    uint64_t bytes = 0;
    mw_vec_each (place, places_at_peak(search))
        if (place->is_import || !place->frame || place->holding.blocks == 1)
            bytes += place->holding.bytes;
    return bytes;
}

/* The same by site, which is slower but right for a line that both imports and allocates. */
static uint64_t innocent_by_site(const struct search *search)
{
    uint64_t bytes = 0;
    mw_vec_each (site, &search->domain->sites) {
        const struct mw_holding *held = &site->usage.at[MW_AT_PEAK];
        if ((held->blocks == 1 && held->bytes >= rise_of(&search->best) / 8) ||
            (held->bytes && mw_place_of(search->blame, search->domain, site->stack).is_import))
            bytes += held->bytes;
    }
    return bytes;
}

/* Growth that is spread over many stacks shows only in the total. */
static void follow_total(struct search *search, size_t count)
{
    const struct mw_growth before = search->best;
    consider(search, &(mw_timeline){search->domain->timeline.items, count}, 0);
    if (search->best.domain != search->domain || search->best.frame ||
        before.domain == search->domain)
        return;
    const uint64_t most = search->best.profile.baseline + rise_of(&search->best) / 2;
    if (innocent_by_place(search) > most ||
        (search->process->has.timeline && innocent_by_site(search) > most))
        search->best = before;
}

/* CPython's shutdown starts with a full collection, during which the probe sees no call. Its length
 * is the silence before `teardown_time`, and at most that of the rest of the shutdown. */
static uint64_t unseen_teardown_of(const struct mw_process *process)
{
    uint64_t silence = mw_rest(process->end_time, process->teardown_time);
    mw_vec_each (domain, &process->domains)
        mw_vec_each (tick, &domain->timeline)
            if (tick->time < process->teardown_time)
                silence = mw_min(silence, process->teardown_time - tick->time);
    return process->teardown_time ? silence : 0;
}

struct mw_growth mw_find_growth(const struct mw_blame *blame, const struct mw_process *process)
{
    struct search search = {blame, process, .end_time = process->teardown_time ?: process->end_time,
                            .unseen_teardown = unseen_teardown_of(process)};
    mw_vec_each (domain, &process->domains) {
        size_t count = 0;
        while (count < domain->timeline.count &&
               domain->timeline.items[count].time <= search.end_time)
            count++;
        if (!count || mw_equal(domain->name, MW_RESERVED) ||
            domain->usage.at[MW_AT_PEAK].bytes <
                (process->has.timeline ? LEAST_RISE : LEAST_RISE_IN_A_LOG))
            continue;
        search.domain = domain;
        if (process->has.timeline) /* Massif names sites too seldom */
            follow_places(&search, count);
        follow_total(&search, count);
        mw_vec_deinit(&search.at_peak);
    }
    return search.best;
}
