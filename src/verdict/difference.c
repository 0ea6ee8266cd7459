#include "verdict/difference.h"

#include "verdict/keeper_words.h"
#include "verdict/place_words.h"

enum { MOST_TOLD = 3, LEAST_PERCENT = 5 };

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

static const struct mw_keeper *counterpart(const mw_ranked_keepers *others,
                                           const struct mw_keeper *keeper)
{
    mw_vec_each (other, others)
        if (mw_same_keeper(other->keeper, keeper))
            return other->keeper;
    return NULL;
}

/* The keepers of growth in the new run, and those that only the old one has. */
static void tell_keepers(struct mw_diagnosis *diagnosis, const struct mw_difference *difference,
                         int side)
{
    const mw_ranked_keepers *keepers = mw_keepers_of(diagnosis, difference->processes[side]);
    const mw_ranked_keepers *others =
        mw_keepers_of(diagnosis, difference->processes[side == MW_NEW ? MW_OLD : MW_NEW]);
    for (size_t i = 0; i < mw_min(keepers->count, MOST_TOLD); i++) {
        const struct mw_keeper *keeper = keepers->items[i].keeper;
        const struct mw_keeper *other = counterpart(others, keeper);
        if (!keepers->items[i].growth || keeper->root == MW_ROOT_UNKNOWN ||
            (other && side == MW_OLD) || keepers->items[i].bytes < keepers->items->bytes / 3)
            continue;
        mw_autobuffer text = {0};
        mw_add_keeper(&text, keeper);
        mw_buffer_printf(&text, " kept %s when last seen", mw_bytes(keeper->reached_bytes));
        if (other)
            mw_buffer_printf(&text, ", against %s in the old one", mw_bytes(other->reached_bytes));
        else
            mw_buffer_printf(&text, ". It was not seen in the %s one",
                             side == MW_NEW ? "old" : "new");
        mw_add_finding(diagnosis, MW_KEEPER_FINDING, NULL, "In the %s run, %s.",
                       side == MW_NEW ? "new" : "old", text.bytes);
    }
}

struct gain {
    const struct mw_keeper *keeper;
    const struct mw_keeper *before; /* NULL if it was not among the old one's largest */
    uint64_t bytes;
};

static int largest_gain_first(const void *a, const void *b)
{
    const struct gain *one = a;
    const struct gain *other = b;
    return mw_compare(other->bytes, one->bytes) ?: mw_compare(one->keeper, other->keeper);
}

/* A snapshot has no sites, so its keepers are all that can be compared. */
static void tell_keepers_of_snapshot(struct mw_diagnosis *diagnosis,
                                     const struct mw_difference *difference)
{
    const mw_ranked_keepers *earlier = mw_keepers_of(diagnosis, difference->processes[MW_OLD]);
    uint64_t least_listed = earlier->count ? UINT64_MAX : 0;
    mw_vec_each (ranked, earlier)
        least_listed = mw_min(least_listed, ranked->keeper->reached_bytes);
    mw_autovec MW_VEC(struct gain) gains = {0};
    mw_vec_each (ranked, mw_keepers_of(diagnosis, difference->processes[MW_NEW])) {
        const struct mw_keeper *before = counterpart(earlier, ranked->keeper);
        const uint64_t bytes = ranked->keeper->reached_bytes;
        const uint64_t gained = mw_rest(bytes, before ? before->reached_bytes : least_listed);
        if (mw_percent(gained, bytes) >= LEAST_PERCENT)
            mw_vec_push(&gains, {ranked->keeper, before, gained});
    }
    mw_vec_sort(&gains, largest_gain_first);
    gains.count = mw_min(gains.count, MOST_TOLD);
    mw_vec_each (gain, &gains) {
        mw_autobuffer text = {0};
        mw_add_keeper(&text, gain->keeper);
        mw_buffer_printf(&text, " keeps %s", mw_bytes(gain->keeper->reached_bytes));
        if (gain->before)
            mw_buffer_printf(&text, ", against %s in the old one",
                             mw_bytes(gain->before->reached_bytes));
        else
            mw_buffer_puts(&text, ". It is not among the largest in the old one");
        mw_add_finding(diagnosis, MW_KEEPER_FINDING, NULL, "In the new recording, %s.", text.bytes);
    }
}

static const char *headline_of(struct mw_diagnosis *diagnosis,
                               const struct mw_difference *difference)
{
    const struct mw_comparison *top = difference->comparisons.items;
    const char *what = difference->moment == MW_AT_PEAK ? "peak" : "memory at the end";
    if (!top || !top->weight)
        return mw_say(diagnosis, "The %s is about the same", what);
    const int64_t growth = mw_signed_change(top->bytes[MW_OLD], top->bytes[MW_NEW]);
    return mw_say(diagnosis, "The %s %s %s by %s, from %s to %s", top->name, what,
                  growth > 0 ? "grew" : "shrank", mw_bytes((uint64_t)llabs(growth)),
                  mw_bytes(top->bytes[MW_OLD]), mw_bytes(top->bytes[MW_NEW]));
}

void mw_judge_difference(struct mw_diagnosis *diagnosis, const struct mw_difference *difference,
                         const struct mw_process *const gravest[MW_SIDE_COUNT])
{
    const struct mw_judgement *before = mw_judgement_of(diagnosis, gravest[MW_OLD]);
    const struct mw_judgement *after = mw_judgement_of(diagnosis, gravest[MW_NEW]);
    /* A snapshot's verdict is about its own two looks, and so says nothing of the other side. */
    const bool is_changed = after->verdict != before->verdict && !mw_is_snapshot(gravest[MW_NEW]);
    diagnosis->findings.count = 0;
    diagnosis->headline = headline_of(diagnosis, difference);
    diagnosis->verdict = is_changed && mw_is_notable(after->verdict) ? after->verdict
                         : difference->has_grown                     ? MW_VERDICT_GROWING
                         : is_changed                                ? after->verdict
                                                                     : MW_VERDICT_CLEAN;
    if (!difference->processes[MW_OLD]->domains.count ||
        !difference->processes[MW_NEW]->domains.count ||
        (diagnosis->verdict == MW_VERDICT_CLEAN && mw_is_snapshot(difference->processes[MW_NEW])))
        diagnosis->verdict = MW_VERDICT_UNKNOWN;
    diagnosis->process = difference->processes[MW_NEW];
    if (is_changed && after->headline)
        mw_add_finding(diagnosis, "verdict", NULL, "The verdict was %s, and is now %s: %s.",
                       mw_verdict_name(before->verdict), mw_verdict_name(after->verdict),
                       after->headline);
    if (mw_is_snapshot(difference->processes[MW_NEW]))
        tell_keepers_of_snapshot(diagnosis, difference);
    tell_keepers(diagnosis, difference, MW_NEW);
    tell_keepers(diagnosis, difference, MW_OLD);
    mw_vec_each (comparison, &difference->comparisons)
        if (comparison->weight > 0)
            tell_changes(diagnosis, comparison, difference->moment);
    diagnosis->process = NULL;
    mw_add_gap_findings(diagnosis, &diagnosis->evidence->gaps);
}
