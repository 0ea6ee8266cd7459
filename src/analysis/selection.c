#include "analysis/selection.h"

#include "base/text.h"

uint64_t mw_domain_weigh(const struct mw_domain *domain, uint64_t bytes)
{
    enum { DEVICE_WEIGHT = 4, POOL_WEIGHT = 8 };
    return mw_min(bytes, UINT64_MAX / POOL_WEIGHT) * (!domain->pool             ? 1
                                                      : domain->pool->is_device ? DEVICE_WEIGHT
                                                                                : POOL_WEIGHT);
}

static uint64_t most_held(const struct mw_domain *domain)
{
    return mw_max(domain->usage.at[MW_AT_PEAK].bytes,
                  domain->pool ? domain->pool->peak_held_bytes : 0);
}

static int by_most_held(const void *a, const void *b)
{
    const struct mw_domain *one = *(const struct mw_domain *const *)a;
    const struct mw_domain *other = *(const struct mw_domain *const *)b;
    return mw_compare(most_held(other), most_held(one)) ?: mw_compare(one, other);
}

mw_domain_list mw_domains_by_peak(const struct mw_process *process)
{
    mw_domain_list list = {0};
    mw_vec_each (domain, &process->domains)
        if (most_held(domain))
            mw_vec_push(&list, domain);
    mw_vec_sort(&list, by_most_held);
    return list;
}

static int by_peak(const void *a, const void *b)
{
    const struct mw_process *one = *(const struct mw_process *const *)a;
    const struct mw_process *other = *(const struct mw_process *const *)b;
    return mw_compare(mw_process_peak(other), mw_process_peak(one)) ?: mw_compare(one, other);
}

mw_process_list mw_processes_by_peak(const struct mw_evidence *evidence)
{
    mw_process_list list = {0};
    mw_vec_each (process, &evidence->processes)
        mw_vec_push(&list, process);
    mw_vec_sort(&list, by_peak);
    return list;
}

const struct mw_process *mw_leading_process(const struct mw_evidence *evidence)
{
    const struct mw_process *focus = evidence->processes.items;
    uint64_t to_beat = evidence->processes.count ? mw_process_peak(focus) * 2 + MW_MIB : 0;
    mw_vec_each (process, &evidence->processes) {
        if (mw_process_peak(process) > to_beat) {
            focus = process;
            to_beat = mw_process_peak(process);
        }
    }
    return focus;
}

const struct mw_process *mw_process_named(const struct mw_evidence *evidence, const char *name)
{
    char *end;
    const unsigned long number = strtoul(name + (*name == '#'), &end, 10);
    if (*name == '#' && !*end && number && number <= evidence->processes.count)
        return &evidence->processes.items[number - 1];
    const char *rank = mw_starts_with(name, "rank:") ? name + strlen("rank:") : NULL;
    const struct mw_process *found = NULL;
    mw_autovec mw_process_list list = mw_processes_by_peak(evidence);
    mw_vec_each (entry, &list) {
        const struct mw_process *process = *entry;
        if (*end || *name == '#'
                ? !found && mw_equal(rank ? process->rank : process->program, rank ?: name)
                : process->pid == number && (!found || process->ending != MW_REPLACED))
            found = process;
    }
    return found;
}
