#include "analysis/rises.h"

#include <math.h>

#include "analysis/climb.h"

enum { LEAST_LATE_BLOCKS = 64 };

/* Memory that a site gained at one moment and kept. A site with too few of these for a climb may
 * still be part of one, together with the other stacks on its line. Python's arenas are like that.
 */
struct deposit {
    mw_frame_id line;
    uint64_t work;
    uint64_t time;
    struct mw_holding holding;
    const struct mw_site *site;
};

struct search {
    const struct mw_blame *blame;
    const struct mw_process *process;
    const struct mw_domain *domain;
    MW_VEC(struct deposit) deposits;
    mw_rises *rises;
};

static bool is_teardown(const struct search *search, uint64_t work)
{
    return search->process->teardown_work && work >= search->process->teardown_work;
}

static bool counts(const struct search *search, const struct mw_site *site)
{
    return !mw_blame_context(search->blame, site->stack).is_import &&
           !mw_holds_the_heap(search->blame->stacks, search->domain, site->stack);
}

static struct mw_holding part_of(struct mw_holding whole, uint64_t bytes)
{
    const double share = mw_percent(mw_min(bytes, whole.bytes), whole.bytes) / 100;
    return (struct mw_holding){
        bytes, mw_max((uint64_t)((double)mw_min(whole.blocks, INT64_MAX) * share + 0.5), 1)};
}

/* The last floor lags behind the site's last calls. The counters are exact, but may include blocks
 * that were only passing, so they are used when they are near that floor. */
static struct mw_holding top_of(const struct mw_history *history, const struct mw_climb *climb)
{
    const struct mw_holding *at = history->site.usage.at;
    const struct mw_holding candidates[] = {at[MW_AT_END], at[MW_AT_PEAK], history->latest};
    for (size_t i = 0; i < mw_countof(candidates); i++)
        if (candidates[i].bytes >= climb->top &&
            candidates[i].bytes - climb->top <= 3 * climb->largest_gain)
            return candidates[i];
    return part_of(history->latest, climb->top);
}

/* Goes back from `first` by `part` of the way that leads on to `last`, but not before `earliest`.
 */
static uint64_t extrapolate(uint64_t first, uint64_t last, double part, uint64_t earliest)
{
    const double back = (double)mw_rest(last, first) * part;
    return back < (double)mw_min(mw_rest(first, earliest), INT64_MAX) ? first - (uint64_t)back
                                                                      : earliest;
}

/* When the climb began. Its first gain is taken to have come at the pace of the others. */
static struct mw_generation start_of(const struct mw_history *history, const struct mw_climb *climb)
{
    const struct mw_site *site = &history->site;
    const struct mw_generation birth = {site->life.first_work, site->life.first_time};
    const struct mw_generation *first = &history->generations.items[climb->first];
    const struct mw_generation *last = &history->generations.items[climb->last];
    if (!climb->baseline && first->calls <= site->usage.calls / 4 + 2)
        return birth;
    const struct mw_generation *earliest = climb->first >= 2 ? first - 2 : &birth;
    /* Two points of known level: where the first gain's generation begins, and where the last ends.
     */
    const struct mw_generation *from = climb->first ? first - 1 : first;
    const uint64_t last_level =
        climb->last + 1 == history->generations.count ? history->latest.bytes : climb->top;
    const double part =
        mw_percent(mw_rest(first->floor, climb->baseline), mw_rest(last_level, first->floor)) / 100;
    return (struct mw_generation){extrapolate(from->work, last->work, part, earliest->work),
                                  extrapolate(from->time, last->time, part, earliest->time),
                                  extrapolate(from->calls, last->calls, part, earliest->calls)};
}

static void add_rise(struct search *search, const struct mw_history *history, size_t count,
                     const struct mw_climb *climb)
{
    const struct mw_site *site = &history->site;
    const struct mw_generation start = start_of(history, climb);
    const struct mw_generation *last = &history->generations.items[climb->last];
    const struct mw_holding top = top_of(history, climb);
    /* A floor shows what was gained before its generation began. */
    const struct mw_generation *end = climb->last + 1 < count ? last - 1 : last;
    mw_vec_push(search->rises,
                {search->domain, site->stack, part_of(top, top.bytes - climb->baseline),
                 mw_rest(site->usage.calls, start.calls), start.work, end->work,
                 climb->late_interval, start.time, end->time,
                 .is_freed = site->usage.at[MW_AT_END].bytes < top.bytes / 2});
}

static void deposit(struct search *search, const struct mw_site *site, uint64_t work, uint64_t time,
                    struct mw_holding holding)
{
    const mw_frame_id line = mw_blame_own_line(search->blame, site->stack);
    if (line && holding.bytes && !is_teardown(search, work))
        mw_vec_push(&search->deposits, {line, work, time, holding, site});
}

/* What it held at the end, or else at the peak, if it had freed nothing by then. */
static const struct mw_holding *all_of(const struct mw_site *site)
{
    const struct mw_holding *at = site->usage.at;
    const struct mw_holding *held = at[MW_AT_END].blocks ? &at[MW_AT_END] : &at[MW_AT_PEAK];
    return held->bytes && held->bytes == site->usage.allocated_bytes ? held : NULL;
}

/* Returns whether it climbs. */
static bool follow_history(struct search *search, const struct mw_history *history)
{
    const struct mw_generation *generations = history->generations.items;
    size_t count = 0;
    while (count < history->generations.count && !is_teardown(search, generations[count].work))
        count++;
    struct mw_climb climb;
    /* Three standard errors, for a site whose blocks are sampled. */
    const struct mw_usage *usage = &history->site.usage;
    const uint64_t block_size = usage->allocated_bytes / mw_max(usage->calls, 1);
    const uint64_t interval =
        block_size < search->domain->sample_bytes ? search->domain->sample_bytes : 0;
    const uint64_t noise =
        (uint64_t)mw_min(3 * sqrt((double)history->latest.bytes * (double)interval), 0x1p63);
    bool climbs = mw_find_climb(generations, count, noise, &climb);
    /* Much of a late climb lies in its last generation, which no floor shows yet. */
    if (!climbs && (climbs = mw_find_late_climb(
                        generations, count, mw_max(noise, LEAST_LATE_BLOCKS * block_size), &climb)))
        climb.largest_gain = mw_max(climb.largest_gain, mw_rest(history->latest.bytes, climb.top));
    if (climbs && counts(search, &history->site))
        add_rise(search, history, count, &climb);
    return climbs;
}

/* Only its first and its last call are dated, so each is given half. */
static void deposit_site(struct search *search, const struct mw_site *site)
{
    const struct mw_holding *held = all_of(site);
    if (!held || !counts(search, site))
        return;
    const struct mw_holding later = {held->bytes / mw_max(held->blocks, 1) * (held->blocks / 2),
                                     held->blocks / 2};
    deposit(search, site, site->life.first_work, site->life.first_time,
            (struct mw_holding){held->bytes - later.bytes, held->blocks - later.blocks});
    deposit(search, site, site->life.last_work, site->life.first_time, later);
}

static int by_line_and_work(const void *a, const void *b)
{
    const struct deposit *one = a;
    const struct deposit *other = b;
    return mw_compare(one->line, other->line) ?: mw_compare(one->work, other->work);
}

static void follow_line(struct search *search, const struct deposit *deposits, size_t count)
{
    mw_autovec mw_generations sums = {0};
    for (size_t at = 0; at < count; at++)
        mw_vec_push(&sums, {deposits[at].work, .floor = deposits[at].holding.bytes +
                                                        (at ? sums.items[at - 1].floor : 0)});
    struct mw_climb climb;
    if (!mw_find_climb(sums.items, count, 0, &climb) ||
        climb.largest_gain > (climb.top - climb.baseline) / 3)
        return;
    const struct deposit *largest = &deposits[climb.first];
    struct mw_rise rise = {search->domain,
                           .start_work = largest->work,
                           .end_work = deposits[climb.last].work,
                           .late_interval = climb.late_interval,
                           .start_time = largest->time,
                           .is_spread = true};
    for (const struct deposit *each = largest; each <= &deposits[climb.last]; each++) {
        rise.gained.bytes += each->holding.bytes;
        rise.gained.blocks += each->holding.blocks;
        rise.end_time = mw_max(rise.end_time, each->time);
        largest = each->holding.bytes > largest->holding.bytes ? each : largest;
    }
    rise.stack = largest->site->stack;
    rise.is_freed = !largest->site->usage.at[MW_AT_END].bytes;
    mw_vec_push(search->rises, rise);
}

void mw_find_rises(const struct mw_blame *blame, const struct mw_process *process,
                   const struct mw_domain *domain, mw_rises *ret)
{
    struct search search = {blame, process, domain, .rises = ret};
    mw_autofree bool *has_climb = mw_zalloc(blame->stacks->nodes.count, sizeof *has_climb);
    mw_vec_each (history, &domain->histories)
        has_climb[history->site.stack] |= follow_history(&search, history);
    mw_vec_each (site, &domain->sites)
        if (!has_climb[site->stack])
            deposit_site(&search, site);

    mw_vec_sort(&search.deposits, by_line_and_work);
    const struct deposit *deposits = search.deposits.items;
    for (size_t first = 0, end = 0; first < search.deposits.count; first = end) {
        while (end < search.deposits.count && deposits[end].line == deposits[first].line)
            end++;
        follow_line(&search, deposits + first, end - first);
    }
    mw_vec_deinit(&search.deposits);
}
