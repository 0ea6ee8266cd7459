/* What keeps the memory of a process that was only looked at, and did that grow? Looks cannot show
 * that nothing is wrong, so the verdict is `growing` or `unknown`. */
#include "analysis/excess.h"
#include "base/text.h"
#include "verdict/keeper_findings.h"
#include "verdict/keeper_words.h"
#include "verdict/rules.h"

#define LEAST_UNEXPLAINED (16 * MW_MIB)

enum { MOST_TOLD = 5, LEAST_PERCENT = 10 };

static uint64_t interval_of(const struct mw_process *process)
{
    return mw_rest(mw_vec_last(&process->looks)->time, process->looks.items->time);
}

static void tell_keeper(struct mw_diagnosis *diagnosis, const struct mw_ranked_keeper *ranked)
{
    mw_autobuffer text = {0};
    mw_add_keeper_holding(&text, ranked->keeper, "keeps");
    if (mw_starts_with(text.bytes, "a ")) /* as in "a cycle of"; a name keeps its case */
        *text.bytes = 'A';
    if (!mw_matches_any(ranked->keeper->domain, MW_PATTERNS(MW_HEAP, MW_MMAP, "torch:cpu")))
        mw_buffer_printf(&text, ", in %s", ranked->keeper->domain);
    mw_buffer_puts(&text, ".");
    if (ranked->has_grown)
        mw_buffer_printf(&text, " It gained %s, or %s a second.", mw_bytes(ranked->bytes),
                         mw_bytes(mw_per_second(ranked->bytes, interval_of(diagnosis->process))));
    mw_add_keeper_finding(diagnosis, ranked->keeper, text.bytes);
}

static void tell_keepers(struct mw_diagnosis *diagnosis)
{
    const mw_ranked_keepers *keepers = mw_keepers_of(diagnosis, diagnosis->process);
    const struct mw_ranked_keeper *first = keepers->items;
    for (size_t at = 0; at < mw_min(keepers->count, MOST_TOLD); at++) {
        const struct mw_ranked_keeper *ranked = &first[at];
        if (at && mw_equal(ranked->keeper->name, ranked[-1].keeper->shared_with))
            continue;
        tell_keeper(diagnosis, ranked);
        mw_vec_last(&diagnosis->findings)->is_detail =
            ranked->has_grown != first->has_grown ||
            mw_percent(ranked->weight, first->weight) < LEAST_PERCENT;
    }
}

static void tell_unexplained(struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = diagnosis->process;
    const struct mw_survey *last = process->surveys.count ? mw_vec_last(&process->surveys) : NULL;
    const uint64_t bytes = last ? last->parts[MW_PART_OTHER] : 0;
    if (bytes < LEAST_UNEXPLAINED || process->runtime ||
        mw_percent(bytes, mw_programs_share(last)) < LEAST_PERCENT)
        return;
    const uint64_t gain = mw_rest(bytes, process->surveys.items->parts[MW_PART_OTHER]);
    mw_gaps_add(&diagnosis->texts, &diagnosis->gaps, "unexplained-memory",
                "`memwhy attach` records who maps more.",
                "%s of the %s resident is unexplained%s: neither malloc nor Python has it.",
                mw_bytes(bytes), mw_bytes(mw_survey_total(last)),
                gain >= MW_MIB ? mw_say(diagnosis, ", and grew by %s", mw_bytes(gain)) : "");
}

static void conclude(struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = diagnosis->process;
    const mw_ranked_keepers *keepers = mw_keepers_of(diagnosis, process);
    const struct mw_ranked_keeper *first = keepers->count ? keepers->items : NULL;
    const uint64_t interval = interval_of(process);
    const uint64_t found = mw_vec_last(&process->looks)->bytes;
    mw_autobuffer name = {0};
    if (first && first->keeper->root != MW_ROOT_UNKNOWN)
        mw_add_keeper_name(&name, first->keeper);
    /* Memory that only moved from one keeper to another is no growth. */
    if (first && first->has_grown &&
        mw_rest(found, process->looks.items->bytes) >= first->bytes / 2)
        mw_conclude(diagnosis, MW_VERDICT_GROWING, "Memory grew by %s in %s%s%s%s",
                    mw_bytes(first->bytes), mw_time(interval), name.size ? ": " : "",
                    mw_buffer_text(&name), name.size ? " keeps it" : "");
    else
        mw_conclude(
            diagnosis, MW_VERDICT_UNKNOWN, "%s%s %s%s",
            interval ? mw_say(diagnosis, "No keeper gained new memory in %s. ", mw_time(interval))
                     : "",
            "Live blocks take", mw_bytes(found),
            name.size ? mw_say(diagnosis, "; %s keeps %s", name.bytes,
                               mw_bytes(first->keeper->reached_bytes))
                      : "");
}

void mw_ask_snapshot(struct mw_diagnosis *diagnosis)
{
    if (!mw_is_snapshot(diagnosis->process) || !diagnosis->process->looks.count)
        return;
    conclude(diagnosis);
    tell_keepers(diagnosis);
    tell_unexplained(diagnosis);
    const mw_ranked_keepers *keepers = mw_keepers_of(diagnosis, diagnosis->process);
    const struct mw_survey *survey = mw_largest_survey(diagnosis->process);
    mw_so_far(diagnosis)->has_keeper =
        keepers->count && (!survey || keepers->items->has_grown ||
                           keepers->items->bytes >= survey->parts[MW_PART_FREE_HEAP]);
}
