#include "analysis/trend.h"

#define LEAST_RISE (4 * MW_MIB)
#define LEAST_RISE_IN_A_LOG (128 * MW_KIB) /* Massif is given small examples */

/* The profile from when memory begins to rise until it is freed at exit. It has no shape if the
 * program went on for long after that. */
static struct mw_profile profile_until_exit(const struct mw_domain *domain, uint64_t exit_time)
{
    const struct mw_tick *first = domain->timeline.items;
    const struct mw_tick *last = NULL;
    uint64_t top = 0;
    mw_vec_each (tick, &domain->timeline)
        if (tick->time <= exit_time)
            last = tick, top = mw_max(top, tick->bytes);
    if (!top)
        return (struct mw_profile){0};
    const bool is_freed = last->last_bytes < top / 2;
    while (first < last && first->bytes <= top / 100)
        first++;
    while (is_freed && last > first && last->bytes < top / 2)
        last--;
    const uint64_t end = is_freed ? last->time : exit_time;
    if (mw_rest(exit_time, end) > mw_rest(end, first->time) / 8)
        return (struct mw_profile){0};
    return mw_profile_of(&(mw_timeline){(struct mw_tick *)first, (size_t)(last - first) + 1},
                         first->time, end);
}

/* The bytes that cannot be a leak: those of imports, of malloc's mappings and of single blocks. */
static uint64_t innocent_bytes(const struct mw_blame *blame, const struct mw_domain *domain)
{
    struct mw_holding innocent = {0};
    mw_autovec mw_places places = mw_places_without_imports(blame, domain, MW_AT_PEAK, &innocent);
    mw_vec_each (place, &places)
        if (!place->frame || place->holding.blocks == 1)
            innocent.bytes += place->holding.bytes;
    return innocent.bytes;
}

struct mw_trend mw_find_trend(const struct mw_blame *blame, const struct mw_process *process)
{
    const uint64_t least = process->has.timeline ? LEAST_RISE : LEAST_RISE_IN_A_LOG;
    struct mw_trend best = {0};
    uint64_t best_weight = 0;
    mw_vec_each (domain, &process->domains) {
        const struct mw_profile profile =
            profile_until_exit(domain, process->teardown_time ?: process->end_time);
        const uint64_t rise = mw_rest(profile.top, profile.baseline);
        if (profile.shape == MW_GROWTH && !mw_is_only_addresses(domain->name) && rise >= least &&
            mw_peak_of(domain) >= 2 * LEAST_RISE_IN_A_LOG &&
            mw_domain_weigh(domain, rise) > best_weight &&
            innocent_bytes(blame, domain) <= profile.baseline + rise / 2) {
            best = (struct mw_trend){domain, profile};
            best_weight = mw_domain_weigh(domain, rise);
        }
    }
    return best;
}
