#include "analysis/ranks.h"

#include "base/text.h"

/* To stand out is to exceed the median by both. */
enum { LEAST_EXCESS_PERCENT = 10, LEAST_EXCESS = 1 << 20 };

static int compare_members(const struct mw_process *one, const struct mw_process *other)
{
    return mw_compare(!one->rank, !other->rank) ?: strverscmp(one->rank ?: "", other->rank ?: "")
           ?: strverscmp(one->source ?: "", other->source ?: "");
}

static int by_member(const void *a, const void *b)
{
    const struct mw_process *one = *(const struct mw_process *const *)a;
    const struct mw_process *other = *(const struct mw_process *const *)b;
    return compare_members(one, other) ?: mw_compare(one, other);
}

/* Helpers often end with a status that means nothing, so only the leading processes' counts. */
static void note_failure(struct mw_member *member, const struct mw_process *process, bool leads)
{
    const bool ran_out =
        mw_is_failure(process->verdict) || process->verdict == MW_VERDICT_OOM_KILLED;
    const bool ended_badly =
        process->ending == MW_SIGNALED || (process->ending == MW_EXITED && process->end_code);
    const uint64_t date = process->date + (process->failure_time ?: process->end_time);
    if ((ran_out || (leads && ended_badly)) && (!member->failed || date < member->failure_date)) {
        member->failed = process;
        member->failure_date = date;
    }
}

static struct mw_member member_of(const struct mw_process *const *processes, size_t count)
{
    struct mw_member member = {processes[0]};
    for (size_t i = 1; i < count; i++)
        if (mw_process_peak(processes[i]) > mw_process_peak(member.process))
            member.process = processes[i];
    for (size_t i = 0; i < count; i++)
        note_failure(&member, processes[i], !i || processes[i] == member.process);
    return member;
}

mw_members mw_members_find(const struct mw_evidence *evidence)
{
    mw_process_list list = {0};
    bool has_ranks = false;
    mw_vec_each (process, &evidence->processes)
        has_ranks |= process->rank != NULL;
    mw_vec_each (process, &evidence->processes)
        if (mw_is_recorded(process) && (has_ranks ? process->rank : process->source))
            mw_vec_push(&list, process);
    mw_vec_sort(&list, by_member);
    mw_members members = {0};
    for (size_t start = 0, end = 0; start < list.count; start = end) {
        while (end < list.count && compare_members(list.items[start], list.items[end]) == 0)
            end++;
        mw_vec_push(&members, member_of(list.items + start, end - start));
    }
    mw_vec_deinit(&list);
    if (members.count < 2)
        mw_vec_deinit(&members);
    return members;
}

void mw_add_member_name(struct mw_buffer *out, const struct mw_process *process)
{
    mw_buffer_printf(out, "%s%s", process->rank ? "rank " : "", process->rank ?: process->source ?: "?");
}

/* Each rank has a device of its own, so cuda:3 answers to cuda:0. */
static bool is_same_kind(const char *one, const char *other)
{
    const char *colon = strrchr(one, ':');
    const bool is_numbered = colon && !colon[1 + strspn(colon + 1, "0123456789")];
    return is_numbered ? strncmp(one, other, (size_t)(colon - one) + 1) == 0 : mw_equal(one, other);
}

const struct mw_domain *mw_domain_like(const struct mw_process *process, const char *name)
{
    const struct mw_domain *best = NULL;
    mw_vec_each (domain, &process->domains)
        if (is_same_kind(name, domain->name) && mw_peak_of(domain) >= mw_peak_of(best))
            best = domain;
    return best;
}

struct figure {
    uint64_t bytes;
    const struct mw_process *process;
};

static int by_bytes(const void *a, const void *b)
{
    const struct figure *one = a;
    const struct figure *other = b;
    return mw_compare(one->bytes, other->bytes) ?: mw_compare(other->process, one->process);
}

/* Returns by how much it stands out, weighed. */
static uint64_t contrast_in(const mw_members *members, const struct mw_process *wanted,
                            const char *name, struct mw_contrast *ret)
{
    mw_autofree struct figure *figures = mw_zalloc(members->count, sizeof *figures);
    for (size_t i = 0; i < members->count; i++) {
        const struct mw_process *process = members->items[i].process;
        figures[i] = (struct figure){mw_peak_of(mw_domain_like(process, name)), process};
    }
    qsort(figures, members->count, sizeof *figures, by_bytes);
    const struct figure median = figures[(members->count - 1) / 2];
    const struct mw_process *odd = wanted ?: figures[members->count - 1].process;
    const struct mw_domain *domain = mw_domain_like(odd, name);
    const uint64_t excess = mw_rest(mw_peak_of(domain), median.bytes);
    if (!domain || excess < mw_max(median.bytes / 100 * LEAST_EXCESS_PERCENT, LEAST_EXCESS))
        return 0;
    *ret = (struct mw_contrast){odd, median.process, domain->name};
    /* An allocator's mappings follow its heap, which says more. */
    return mw_domain_weigh(domain, mw_equal(name, MW_MMAP) ? excess / 2 : excess);
}

struct mw_contrast mw_members_contrast(const mw_members *members, const struct mw_process *wanted)
{
    struct mw_contrast best = {0};
    uint64_t most = 0;
    MW_VEC(const char *) seen = {0};
    mw_vec_push(&seen, MW_RESERVED);
    mw_vec_each (member, members) {
        mw_vec_each (domain, &member->process->domains) {
            bool is_new = true;
            mw_vec_each (name, &seen)
                is_new &= !is_same_kind(*name, domain->name);
            struct mw_contrast contrast = {0};
            const uint64_t weight =
                is_new ? contrast_in(members, wanted, domain->name, &contrast) : 0;
            if (is_new)
                mw_vec_push(&seen, domain->name);
            if (weight > most)
                most = weight, best = contrast;
        }
    }
    mw_vec_deinit(&seen);
    return best;
}

const struct mw_member *mw_first_failure(const mw_members *members)
{
    const struct mw_member *first = NULL;
    mw_vec_each (member, members)
        if (member->failed && (!first || member->failure_date < first->failure_date))
            first = member;
    return first;
}
