#include "sources/graph/paths.h"

#include "sources/graph/dominators.h"

enum { LONGEST_DELAY = 12 };

/* Paths are found breadth first. A root that the user is less likely to know starts some rounds
 * late. */
static unsigned delay_of(const struct mw_root *root)
{
    const bool has_name =
        root->name || root->local || (!root->is_python && root->kind != MW_ROOT_LOCAL);
    if (!has_name)
        return LONGEST_DELAY;
    return (root->is_users ? 0U : 6U) + (root->kind == MW_ROOT_LOCAL ? 4U : 0U) + root->is_alias;
}

void mw_paths_init(struct mw_paths *paths, const struct mw_scan *scan)
{
    const struct mw_graph *graph = &scan->graph;
    *paths = (struct mw_paths){.dominator = mw_find_dominators(graph)};
    paths->order = mw_zalloc(graph->nodes.count, sizeof *paths->order);
    paths->parent = mw_zalloc(graph->nodes.count, sizeof *paths->parent);
    paths->edge = mw_zalloc(graph->nodes.count, sizeof *paths->edge);
    for (size_t round = 0, at = 0; at < paths->count || round <= LONGEST_DELAY; round++) {
        for (uint32_t id = graph->block_end; round <= LONGEST_DELAY && id < graph->nodes.count;
             id++)
            if (delay_of(mw_root_at(scan, id)) == round)
                paths->order[paths->count++] = id;
        for (const size_t end = paths->count; at < end; at++) {
            mw_each_edge (edge, graph, paths->order[at]) {
                if (paths->edge[edge->to])
                    continue;
                paths->edge[edge->to] = (uint32_t)(edge - graph->edges.items);
                paths->parent[edge->to] = paths->order[at];
                paths->order[paths->count++] = edge->to;
            }
        }
    }
}

void mw_paths_deinit(struct mw_paths *paths)
{
    free(paths->order);
    free(paths->parent);
    free(paths->edge);
    free(paths->dominator);
}

void mw_sum_upwards(const struct mw_paths *paths, const uint32_t *up, uint64_t *values)
{
    for (size_t at = paths->count; at--;)
        values[up[paths->order[at]]] += values[paths->order[at]];
}
