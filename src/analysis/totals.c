#include "analysis/totals.h"

#include <string.h>

enum { MEASURES = 3 }; /* bytes at the peak, bytes at the end, calls */

static uint64_t measure_of(const struct mw_usage *usage, int measure)
{
    return measure < MW_MOMENT_COUNT ? usage->at[measure].bytes : usage->calls;
}

static int compare_usage(const struct mw_usage *one, const struct mw_usage *other, int first)
{
    int order = 0;
    for (int i = first; i < first + MEASURES && !order; i++)
        order = mw_compare(measure_of(other, i % MEASURES), measure_of(one, i % MEASURES));
    return order;
}

struct ranked {
    const struct mw_usage *usage;
    bool is_chosen;
};

static int by_measure(const void *a, const void *b, void *measure)
{
    const struct ranked *one = a;
    const struct ranked *other = b;
    return compare_usage(one->usage, other->usage, *(int *)measure)
               ?: mw_compare(one->usage, other->usage);
}

size_t mw_keep_largest(void *items, size_t count, size_t size, size_t offset, size_t most)
{
    mw_autofree struct ranked *list = mw_zalloc(count, sizeof *list);
    for (size_t i = 0; i < count; i++)
        list[i].usage = (const void *)((char *)items + i * size + offset);
    for (int measure = MEASURES - 1; measure >= 0; measure--) {
        qsort_r(list, count, sizeof *list, by_measure, &measure);
        for (size_t i = 0; i < mw_min(most ?: count, count); i++)
            list[i].is_chosen = true;
    }
    mw_autobuffer kept = {0};
    for (size_t i = 0; i < count; i++)
        if (list[i].is_chosen)
            mw_buffer_add(&kept, (const char *)list[i].usage - offset, size);
    if (kept.size)
        memcpy(items, kept.bytes, kept.size);
    return kept.size / size;
}

mw_frame_id mw_place_frame(const struct mw_blame *blame, const struct mw_domain *domain,
                           mw_stack stack)
{
    if (mw_holds_the_heap(blame->stacks, domain, stack))
        return 0;
    return (blame->allocators ? 0 : mw_blame_own_line(blame, stack))
               ?: mw_place_of(blame, NULL, stack).frame;
}

mw_totals mw_totals_find(const struct mw_blame *blame, const struct mw_domain *domain, size_t most)
{
    mw_totals totals = {0};
    struct mw_hash index = {0};
    mw_vec_each (site, &domain->sites) {
        const mw_frame_id frame = mw_place_frame(blame, domain, site->stack);
        const uint64_t hash = mw_place_hash(mw_frame_at(blame->stacks, frame));
        struct mw_total *total = NULL;
        struct mw_hash_search search = mw_hash_search(&index, hash);
        for (uint32_t id; !total && totals.items && mw_hash_next(&search, &id);)
            if (mw_same_place(blame->stacks, totals.items[id].frame, frame))
                total = &totals.items[id];
        if (!total) {
            mw_hash_add(&index, hash, totals.count);
            total = mw_vec_push(&totals, {frame, .largest = site});
        }
        mw_usage_add(&total->usage, &site->usage);
        if (compare_usage(&site->usage, &total->largest->usage, 0) < 0)
            total->largest = site;
    }
    mw_hash_deinit(&index);
    totals.count = mw_keep_largest(totals.items, totals.count, sizeof *totals.items,
                                   offsetof(struct mw_total, usage), most);
    return totals;
}

struct mw_domain mw_domain_of_leaks(const struct mw_check *check, unsigned kinds)
{
    struct mw_domain domain = {MW_HEAP};
    mw_vec_each (leak, &check->leaks) {
        if (!(kinds >> leak->kind & 1))
            continue;
        const struct mw_holding holding = {leak->bytes, leak->blocks};
        const struct mw_usage usage = {{holding, holding}, leak->blocks, leak->bytes};
        mw_vec_push(&domain.sites, {leak->stack, usage});
        mw_usage_add(&domain.usage, &usage);
    }
    return domain;
}
