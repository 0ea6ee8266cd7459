/* What keeps the memory that grows, or that ran out? */
#include "base/text.h"
#include "catalog/retention.h"
#include "verdict/keeper_words.h"
#include "verdict/rules.h"

enum { MOST_TOLD = 3, LEAST_PERCENT = 34, FEW_STEPS = 3 };

static const char *advice_for(struct mw_diagnosis *diagnosis, const struct mw_keeper *keeper)
{
    if (keeper->root == MW_ROOT_UNKNOWN)
        return "free those blocks. `memwhy check` shows whether they are lost.";
    if (keeper->root == MW_ROOT_CYCLE)
        return keeper->is_python ? "only the collector frees a cycle, and it is off or behind. "
                                   "Break the cycle with a weakref, or call gc.collect()."
                                 : "reference counts cannot free a cycle. Make one of its links "
                                   "weak (std::weak_ptr, Weak), or clear it.";
    mw_autobuffer name = {0};
    mw_add_keeper_name(&name, keeper);
    if (keeper->shared_with)
        return mw_say(diagnosis, "unless that is meant, drop those items from both %s and %s.",
                      name.bytes, keeper->shared_with);
    return mw_retention_advice(keeper)
               ?: mw_say(diagnosis,
                         "unless that is meant, bound %s, or drop what is done with from it.",
                         name.bytes);
}

static void add_holding(struct mw_buffer *out, const struct mw_keeper *keeper)
{
    const uint64_t bytes = keeper->shared_with ? keeper->reached_bytes : keeper->retained.bytes;
    if (keeper->root == MW_ROOT_UNKNOWN) {
        mw_buffer_printf(out, "memwhy found no pointer to %s in %s block%s, so they look lost",
                         mw_bytes(bytes), mw_count(keeper->retained.blocks),
                         mw_plural(keeper->retained.blocks));
        return;
    }
    mw_add_keeper(out, keeper);
    mw_buffer_printf(out, " kept %s", mw_bytes(bytes));
    if (keeper->shared_with)
        mw_buffer_printf(out, " together with %s", keeper->shared_with);
    else if (keeper->items > 1)
        mw_buffer_printf(out, " in %s items of about %s", mw_count(keeper->items),
                         mw_bytes(bytes / keeper->items));
    else if (keeper->retained.blocks > 1)
        mw_buffer_printf(out, " in %s blocks", mw_count(keeper->retained.blocks));
    if (keeper->root == MW_ROOT_CYCLE)
        mw_buffer_puts(out, " that no variable reaches");
}

static struct mw_finding *tell(struct mw_diagnosis *diagnosis,
                               const struct mw_ranked_keeper *ranked)
{
    const struct mw_keeper *keeper = ranked->keeper;
    mw_autobuffer text = {0};
    if (ranked->look->is_at_failure)
        mw_buffer_puts(&text, "At the failure, ");
    else
        mw_buffer_printf(&text, "After %s, ", mw_time(ranked->look->time));
    add_holding(&text, keeper);
    mw_autobuffer path = {0};
    mw_add_keeper_path(&path, keeper);
    struct mw_finding *finding = mw_add_finding(diagnosis, MW_KEEPER_FINDING,
                                                advice_for(diagnosis, keeper), "%s.", text.bytes);
    finding->path = mw_intern(&diagnosis->texts, path.bytes);
    finding->lines[0] = keeper->declaration;
    finding->lines[1] = keeper->use;
    return finding;
}

/* Whether the verdict is about the memory that it has. */
static bool explains_verdict(const struct mw_diagnosis *diagnosis,
                             const struct mw_ranked_keeper *ranked)
{
    const struct mw_judgement *judgement = mw_so_far(diagnosis);
    const bool has_growth = ranked->growth && ranked->growth->is_growing;
    if (judgement->verdict == MW_VERDICT_GROWING)
        return has_growth && !judgement->is_about_resident;
    if (judgement->verdict == MW_VERDICT_RETAINED && ranked->is_at_failure)
        return mw_percent(ranked->bytes, mw_peak_of(mw_process_domain(diagnosis->process,
                                                                      ranked->keeper->domain))) >=
               LEAST_PERCENT;
    return (judgement->verdict == MW_VERDICT_RETAINED ||
            judgement->verdict == MW_VERDICT_OOM_KILLED) &&
           ranked->growth;
}

/* A loop's own variables have its latest items, and are not what keeps the earlier ones. */
static bool has_only_current_items(const struct mw_ranked_keeper *ranked)
{
    return ranked->growth && !ranked->is_at_failure &&
           ranked->bytes < FEW_STEPS * mw_growth_per_step(ranked->growth);
}

static void add_to_headline(struct mw_diagnosis *diagnosis, const struct mw_ranked_keeper *first,
                            const struct mw_ranked_keeper *second)
{
    struct mw_judgement *judgement = mw_so_far(diagnosis);
    if (judgement->verdict != MW_VERDICT_GROWING || first->keeper->root == MW_ROOT_UNKNOWN)
        return;
    mw_autobuffer names = {0};
    mw_add_keeper_name(&names, first->keeper);
    const bool has_second = second && second->keeper->root != MW_ROOT_UNKNOWN;
    if (has_second) {
        mw_buffer_puts(&names, " and ");
        mw_add_keeper_name(&names, second->keeper);
    }
    judgement->headline = mw_say(diagnosis, "%s: %s %s", judgement->headline, names.bytes,
                                 has_second ? "keep it"
                                 : second   ? "keeps much of it"
                                            : "keeps it");
}

void mw_ask_keepers(struct mw_diagnosis *diagnosis)
{
    const mw_ranked_keepers *keepers = mw_keepers_of(diagnosis, diagnosis->process);
    const struct mw_ranked_keeper *first = keepers->items;
    if (!keepers->count || diagnosis->process->runtime)
        return;
    const bool leads = explains_verdict(diagnosis, first);
    const struct mw_ranked_keeper *second = NULL;
    for (const struct mw_ranked_keeper *ranked = first;
         ranked < first + mw_min(keepers->count, MOST_TOLD); ranked++) {
        if ((!ranked->growth && !ranked->is_at_failure) ||
            mw_percent(ranked->bytes, first->bytes) < LEAST_PERCENT ||
            (ranked != first && has_only_current_items(ranked)))
            continue;
        if (ranked != first && !second && explains_verdict(diagnosis, ranked) &&
            ranked->look == first->look)
            second = ranked;
        if (ranked != first && mw_equal(ranked->keeper->name, first->keeper->shared_with))
            continue;
        struct mw_finding *finding = tell(diagnosis, ranked);
        finding->is_detail = !leads || ranked != first;
        finding->advice =
            leads || (ranked->growth && ranked->growth->is_growing) ? finding->advice : NULL;
        if (!finding->is_detail)
            mw_put_finding_first(diagnosis);
    }
    mw_so_far(diagnosis)->has_keeper = leads;
    if (leads)
        add_to_headline(diagnosis, first, second);
}
