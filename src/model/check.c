#include "model/check.h"

struct mw_check *mw_check_create(void)
{
    struct mw_check *check = mw_zalloc(1, sizeof *check);
    for (size_t kind = 0; kind < MW_LEAK_KIND_COUNT; kind++)
        check->totals[kind] = MW_UNKNOWN;
    check->guarded_calls = MW_UNKNOWN;
    return check;
}

void mw_check_destroy(struct mw_check *check)
{
    if (!check)
        return;
    mw_vec_deinit(&check->leaks);
    mw_vec_deinit(&check->misuses);
    free(check);
}

void mw_check_sum(struct mw_check *check, bool only_lost)
{
    uint64_t sums[MW_LEAK_KIND_COUNT] = {0};
    uint64_t indirect = 0;
    mw_vec_each (leak, &check->leaks) {
        sums[leak->kind] += leak->bytes;
        indirect += leak->indirect_bytes;
    }
    /* Indirect blocks may be listed, or counted with those that point to them, or both. */
    sums[MW_INDIRECT] = mw_max(sums[MW_INDIRECT], indirect);
    for (size_t kind = 0; kind < MW_LEAK_KIND_COUNT; kind++)
        if (!mw_known(check->totals[kind]) &&
            (!only_lost || kind == MW_DEFINITE || kind == MW_INDIRECT) &&
            (sums[kind] || kind != MW_REACHABLE)) /* seldom listed */
            check->totals[kind] = sums[kind];
    check->has_totals = check->summed = true;
}
