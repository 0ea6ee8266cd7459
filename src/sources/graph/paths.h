/* Two trees over a graph whose reach is settled: that of the paths which a user would recognize,
 * and that of the dominators. A node's dominator lies on its path. */
#pragma once

#include "sources/graph/scan.h"

struct mw_paths {
    uint32_t *order; /* every node but the top, each after its parent */
    size_t count;
    uint32_t *parent; /* these three are by id */
    uint32_t *edge;   /* from the parent */
    uint32_t *dominator;
};

void mw_paths_init(struct mw_paths *paths, const struct mw_scan *scan);
void mw_paths_deinit(struct mw_paths *paths);

static inline bool mw_is_on_path(const struct mw_paths *paths, const struct mw_graph *graph,
                                 const struct mw_edge *edge)
{
    return &graph->edges.items[paths->edge[edge->to]] == edge;
}

/* Adds each node's value to those of its ancestors. `up` is `parent` or `dominator`. */
void mw_sum_upwards(const struct mw_paths *paths, const uint32_t *up, uint64_t *values);
