/* Paths in the user's words. Strings are interned in the target's evidence. */
#pragma once

#include "sources/graph/steps.h"

/* The longest start of a path that the user could write down. */
struct mw_name {
    const char *text;
    size_t steps;     /* that it covers; at least the root */
    const char *type; /* may be NULL */
};

/* Considers the first `count` steps. */
struct mw_name mw_name_of(const struct mw_scan *scan, const struct mw_path *path, size_t count);

/* Whether the step takes one of the many items of a container. */
static inline bool mw_takes_item(const struct mw_step *step)
{
    return step->via == MW_VIA_INDEX || step->via == MW_VIA_ENTRY || step->via == MW_VIA_KEY_OBJECT;
}

/* Appends the hops of the steps from `first` up to `end` to the keeper's path, with their strings
 * interned in `texts`. An exact path has the very indexes and keys, and a typical one "[i]". */
void mw_add_hops(const struct mw_path *path, size_t first, size_t end, bool is_exact,
                 struct mw_stacks *texts, struct mw_keeper *keeper);

/* Names a keeper whose root is a cycle through `head`, and adds the hops around that. */
void mw_name_cycle(struct mw_path_finder *finder, uint32_t head, struct mw_stacks *texts,
                   struct mw_keeper *keeper);

/* A root's own name, or a description if it has none. */
const char *mw_root_text(const struct mw_scan *scan, const struct mw_root *root);
