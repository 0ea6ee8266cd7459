#include "probe/core/ranges.h"

#include "probe/core/assert.h"

static uint64_t priority(const struct mw_range *range)
{
    return mw_mix((uintptr_t)range);
}

struct mw_range *mw_ranges_above(struct mw_range *root, uintptr_t address)
{
    struct mw_range *best = NULL;
    while (root) {
        if (root->end > address)
            best = root;
        root = root->end > address ? root->lower : root->higher;
    }
    return best;
}

static struct mw_range **toward(struct mw_range *from, const struct mw_range *range)
{
    return range->start < from->start ? &from->lower : &from->higher;
}

void mw_ranges_insert(struct mw_range **root, struct mw_range *range)
{
    mw_assert(!mw_ranges_above(*root, range->start) ||
              mw_ranges_above(*root, range->start)->start >= range->end);
    while (*root && priority(*root) > priority(range))
        root = toward(*root, range);
    /* What hung here is split between the new range's two sides. */
    struct mw_range **lower = &range->lower;
    struct mw_range **higher = &range->higher;
    for (struct mw_range *rest = *root; rest;) {
        if (rest->start < range->start) {
            *lower = rest;
            lower = &rest->higher;
            rest = rest->higher;
        } else {
            *higher = rest;
            higher = &rest->lower;
            rest = rest->lower;
        }
    }
    *lower = *higher = NULL;
    *root = range;
}

void mw_ranges_remove(struct mw_range **root, struct mw_range *range)
{
    while (*root != range)
        root = toward(*root, range);
    struct mw_range *lower = range->lower;
    struct mw_range *higher = range->higher;
    while (lower && higher) {
        if (priority(lower) > priority(higher)) {
            *root = lower;
            root = &lower->higher;
            lower = lower->higher;
        } else {
            *root = higher;
            root = &higher->lower;
            higher = higher->lower;
        }
    }
    *root = lower ?: higher;
}
