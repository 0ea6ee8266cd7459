#include "analysis/ranks.h"

#include "base/text.h"

/* A member stands out if it exceeds the median by both of these. */
enum { LEAST_EXCESS_PERCENT = 10, LEAST_EXCESS = 1 << 20 };

static int compare_members(const struct mw_process *one, const struct mw_process *other)
{
    return mw_compare(!one->rank, !other->rank) ?: strverscmp(one->rank ?: "", other->rank ?: "")
           ?: strverscmp(one->recording ?: "", other->recording ?: "");
}

static int by_member(const void *a, const void *b)
{
    const struct mw_process *one = *(const struct mw_process *const *)a;
    const struct mw_process *other = *(const struct mw_process *const *)b;
    return compare_members(one, other) ?: mw_compare(one, other);
}

mw_members mw_members_find(const struct mw_evidence *evidence)
{
    mw_autovec mw_process_list list = {0};
    bool has_ranks = false;
    mw_vec_each (process, &evidence->processes)
        has_ranks |= process->rank != NULL;
    mw_vec_each (process, &evidence->processes)
        if (process->has.ending && (has_ranks ? process->rank : process->recording))
            mw_vec_push(&list, process);
    mw_vec_sort(&list, by_member);
    mw_members members = {0};
    mw_vec_each (process, &list) {
        if (process == list.items || compare_members(process[-1], *process) != 0)
            mw_vec_push(&members, {*process});
        struct mw_member *member = mw_vec_last(&members);
        mw_vec_push(&member->all, *process);
        if (mw_process_peak(*process) > mw_process_peak(member->process))
            member->process = *process;
    }
    if (members.count < 2)
        mw_members_deinit(&members);
    return members;
}

void mw_members_deinit(mw_members *members)
{
    mw_vec_each (member, members)
        mw_vec_deinit(&member->all);
    mw_vec_deinit(members);
}

/* Each rank has a device of its own, so one rank's cuda:3 is compared with another's cuda:0. */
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

/* Returns the excess over the median, as mw_domain_weigh counts it. */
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
    mw_autovec MW_VEC(const char *) seen = {0};
    mw_vec_each (member, members) {
        mw_vec_each (domain, &member->process->domains) {
            bool is_new = !mw_is_only_addresses(domain->name);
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
    return best;
}
