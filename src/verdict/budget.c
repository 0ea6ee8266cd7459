#include "verdict/budget.h"

#include "base/text.h"

static uint64_t peak_under(const struct mw_budget *budget, const struct mw_process *process,
                           const char **name_ret)
{
    *name_ret = budget->domain;
    if (mw_equal(budget->domain, MW_RESIDENT))
        return process->peak_resident_bytes;
    uint64_t peak = 0;
    mw_vec_each (domain, &process->domains) {
        const bool counts = budget->domain
                                ? mw_matches_any(domain->name, MW_PATTERNS(budget->domain))
                                : !mw_is_only_addresses(domain->name);
        if (counts && mw_peak_of(domain) >= peak) {
            peak = mw_peak_of(domain);
            *name_ret = domain->name;
        }
    }
    return peak;
}

bool mw_budget_applies(const struct mw_budget *budget, const struct mw_process *process)
{
    const char *name;
    const bool is_usual =
        !budget->domain ||
        mw_matches_any(budget->domain, MW_PATTERNS(MW_HEAP, MW_MMAP, MW_RESERVED));
    return (is_usual && process->domains.count) || peak_under(budget, process, &name);
}

bool mw_judge_budget(struct mw_diagnosis *diagnosis, const struct mw_budget *budget,
                     const mw_process_list *processes)
{
    const struct mw_process *worst = NULL;
    const char *worst_name = NULL;
    uint64_t most = budget->bytes;
    mw_vec_each (process, processes) {
        const char *name;
        const uint64_t peak = peak_under(budget, *process, &name);
        if (peak > most)
            most = peak, worst = *process, worst_name = name;
    }
    if (!worst)
        return true;
    const struct mw_finding added =
        *mw_add_finding(diagnosis, "over-budget", NULL,
                        "Over budget: %s (pid %u%s%s) peaks at %s in %s, which is %s above %s.",
                        worst->program ?: "the program", worst->pid, worst->rank ? ", rank " : "",
                        worst->rank ?: "", mw_bytes(most), worst_name,
                        mw_exact(most - budget->bytes), mw_bytes(budget->bytes));
    mw_findings *findings = &diagnosis->findings;
    memmove(findings->items + 1, findings->items, (findings->count - 1) * sizeof added);
    findings->items[0] = added;
    return false;
}
