/* The results of a look. Their strings are interned in `texts`, which so gets none of the others
 * that the look has read. */
#pragma once

#include "sources/graph/steps.h"

/* All that follows mw_read_graph, including the next two. The caller frees `paths_ret`. */
void mw_conclude_scan(struct mw_scan *scan, struct mw_paths *paths_ret, struct mw_stacks *texts,
                      struct mw_look *ret);

/* First those of the growing sites, and then the largest of the rest. */
void mw_find_keepers(const struct mw_scan *scan, const struct mw_paths *paths,
                     struct mw_stacks *texts, struct mw_look *ret);

void mw_find_branches(const struct mw_scan *scan, const struct mw_paths *paths,
                      struct mw_stacks *texts, struct mw_look *ret);

void mw_total_types(const struct mw_scan *scan, const struct mw_paths *paths,
                    struct mw_stacks *texts, struct mw_look *ret);
