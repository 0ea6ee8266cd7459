/* What has grown from one run to another? */
#include <math.h>

#include "base/text.h"
#include "verdict/rules.h"

/* A change below this is the run's own noise, such as a longer path. */
enum { LEAST_GROWTH = 64 << 10, MOST_TOLD = 3, LEAST_PERCENT = 5 };

/* Four standard deviations of the difference of two estimates. */
static double noise_of(const struct mw_comparison *comparison)
{
    double variance = 0;
    for (int side = 0; side < MW_SIDE_COUNT; side++) {
        const double interval =
            comparison->domains[side] ? (double)comparison->domains[side]->sample_bytes : 0;
        variance += interval * ((double)comparison->bytes[side] + interval);
    }
    return 4 * sqrt(variance);
}

static void add_comparison(const struct mw_blame *blame, struct mw_difference *difference,
                           const char *name)
{
    struct mw_comparison comparison = {name};
    for (int side = 0; side < MW_SIDE_COUNT; side++) {
        const struct mw_domain *domain = mw_process_domain(difference->processes[side], name);
        comparison.domains[side] = domain;
        comparison.bytes[side] = domain ? domain->usage.at[difference->moment].bytes : 0;
    }
    comparison.changes = mw_changes_find(blame, comparison.domains[MW_OLD],
                                         comparison.domains[MW_NEW], difference->moment);
    /* The allocator's own mappings only repeat what the heap says. */
    int64_t growth = 0;
    mw_vec_each (change, &comparison.changes)
        growth += change->frame || mw_equal(name, MW_HEAP) ? change->growth : 0;
    const uint64_t size = (uint64_t)llabs(growth);
    const struct mw_domain *either = comparison.domains[MW_NEW] ?: comparison.domains[MW_OLD];
    if (either && size >= LEAST_GROWTH && (double)size > noise_of(&comparison) &&
        (double)size > (double)comparison.bytes[MW_OLD] * difference->tolerance / 100 &&
        (difference->domain || !mw_equal(name, MW_RESERVED)))
        comparison.weight = (int64_t)(mw_domain_weigh(either, size) / 2) * (growth > 0 ? 1 : -1);
    mw_vec_push(&difference->comparisons, comparison);
}

/* Growth, then shrinking, then the rest by size. */
static int by_importance(const void *a, const void *b)
{
    const struct mw_comparison *one = a;
    const struct mw_comparison *other = b;
    return mw_compare(other->weight > 0, one->weight > 0) ?: mw_compare(llabs(other->weight), llabs(one->weight))
           ?: mw_compare(mw_equal(other->name, MW_HEAP), mw_equal(one->name, MW_HEAP))
           ?: strcmp(one->name, other->name);
}

static void tell_changes(struct mw_diagnosis *diagnosis, const struct mw_comparison *comparison,
                         enum mw_moment moment)
{
    const uint64_t whole = comparison->bytes[MW_NEW] - comparison->bytes[MW_OLD];
    for (size_t i = 0; i < mw_min(comparison->changes.count, MOST_TOLD); i++) {
        const struct mw_change *change = &comparison->changes.items[i];
        if (!change->frame || change->growth < 0 ||
            mw_percent((uint64_t)change->growth, whole) < LEAST_PERCENT)
            continue;
        const struct mw_place place = mw_place_of(&diagnosis->blame, NULL, change->stack);
        mw_add_finding(diagnosis, "grew", NULL, "In %s, %s grew by %s, from %s to %s.",
                       comparison->name, mw_describe_place(diagnosis, &place),
                       mw_bytes((uint64_t)change->growth),
                       mw_bytes(change->usage[MW_OLD].at[moment].bytes),
                       mw_bytes(change->usage[MW_NEW].at[moment].bytes));
    }
}

static const char *headline_of(struct mw_stacks *stacks, const struct mw_difference *difference)
{
    const struct mw_comparison *top = difference->comparisons.items;
    const char *what = difference->moment == MW_AT_PEAK ? "peak" : "memory at the end";
    if (!top || !top->weight)
        return mw_intern_format(stacks, "The %s is about the same", what);
    const int64_t growth = mw_growth(top->bytes[MW_OLD], top->bytes[MW_NEW]);
    return mw_intern_format(stacks, "The %s %s %s by %s, from %s to %s", top->name, what,
                            growth > 0 ? "grew" : "shrank", mw_bytes((uint64_t)llabs(growth)),
                            mw_bytes(top->bytes[MW_OLD]), mw_bytes(top->bytes[MW_NEW]));
}

void mw_diagnose_difference(struct mw_evidence *evidence, const char *const *allocators,
                            struct mw_difference *difference)
{
    const struct mw_process *old = difference->processes[MW_OLD];
    const struct mw_process *new = difference->processes[MW_NEW];
    struct mw_diagnosis diagnosis = {evidence, .process = (struct mw_process *)new};
    mw_blame_init(&diagnosis.blame, &evidence->stacks, allocators);
    for (int side = MW_NEW; side >= MW_OLD; side--)
        mw_vec_each (domain, &difference->processes[side]->domains)
            if ((side == MW_NEW || !mw_process_domain(new, domain->name)) &&
                (!difference->domain || mw_equal(difference->domain, domain->name)))
                add_comparison(&diagnosis.blame, difference, domain->name);
    mw_vec_sort(&difference->comparisons, by_importance);

    evidence->findings.count = 0;
    evidence->headline = headline_of(&evidence->stacks, difference);
    difference->has_grown =
        difference->comparisons.count && difference->comparisons.items->weight > 0;
    const struct mw_process *before = difference->gravest[MW_OLD];
    const struct mw_process *after = difference->gravest[MW_NEW];
    const bool is_changed = after->verdict != before->verdict;
    evidence->verdict = is_changed && after->verdict > MW_VERDICT_CLEAN ? after->verdict
                        : difference->has_grown                         ? MW_VERDICT_GROWING
                        : is_changed                                    ? after->verdict
                                                                        : MW_VERDICT_CLEAN;
    if (is_changed && after->headline)
        mw_add_finding(&diagnosis, "verdict", NULL, "The verdict was %s, and is now %s: %s.",
                       mw_verdict_name(before->verdict), mw_verdict_name(after->verdict),
                       after->headline);
    mw_vec_each (comparison, &difference->comparisons)
        if (comparison->weight > 0)
            tell_changes(&diagnosis, comparison, difference->moment);
    mw_vec_each (gap, &evidence->gaps)
        mw_vec_push(&evidence->findings, {gap->kind, gap->summary, gap->advice, NULL, true});
    if (!old->domains.count || !new->domains.count)
        evidence->verdict = MW_VERDICT_UNKNOWN;
    mw_blame_deinit(&diagnosis.blame);
}
