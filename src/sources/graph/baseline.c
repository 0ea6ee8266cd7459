#include "sources/graph/baseline.h"

/* The address of a local is that of its function's current instruction, so it is left out. */
static uint64_t key_of(const struct mw_root *root)
{
    const uint64_t parts[] = {root->kind, (uintptr_t)(root->local ? root->local->name : root->name),
                              (uintptr_t)root->scope, root->module ? root->module->start : 0,
                              root->kind == MW_ROOT_LOCAL ? 0 : root->address};
    return mw_hash_bytes(parts, sizeof parts, 0);
}

void mw_baseline_init(struct mw_baseline *baseline, const struct mw_scan *scan,
                      const struct mw_paths *paths)
{
    const struct mw_graph *graph = &scan->graph;
    *baseline = (struct mw_baseline){0};
    mw_autofree uint64_t *reached = mw_zalloc(graph->nodes.count, sizeof *reached);
    for (uint32_t id = 1; id < graph->block_end; id++)
        reached[id] = mw_node_at(graph, id)->size;
    mw_sum_upwards(paths, paths->parent, reached);
    for (uint32_t id = 1; id < graph->block_end; id++)
        mw_vec_push(&baseline->blocks,
                    {mw_node_at(graph, id)->address, mw_node_at(graph, id)->size, reached[id]});
    for (uint32_t id = graph->block_end; id < graph->nodes.count; id++) {
        const uint64_t key = key_of(mw_root_at(scan, id));
        uint32_t number;
        if (!mw_address_map_get(&baseline->root_ids, key, &number)) {
            number =
                mw_address_map_put(&baseline->root_ids, key, (uint32_t)baseline->root_bytes.count);
            mw_vec_push(&baseline->root_bytes, 0);
        }
        baseline->root_bytes.items[number] += reached[id];
    }
}

void mw_baseline_deinit(struct mw_baseline *baseline)
{
    mw_vec_deinit(&baseline->blocks);
    mw_address_map_deinit(&baseline->root_ids);
    mw_vec_deinit(&baseline->root_bytes);
}

void mw_mark_new_blocks(struct mw_scan *scan)
{
    const struct mw_earlier_block *earlier = scan->baseline->blocks.items;
    const size_t count = scan->baseline->blocks.count;
    size_t at = 0;
    for (uint32_t id = 1; id < scan->graph.block_end; id++) {
        struct mw_node *node = mw_node_at(&scan->graph, id);
        while (at < count && earlier[at].address < node->address)
            at++;
        const bool is_new =
            at == count || earlier[at].address != node->address || earlier[at].size != node->size;
        node->site = mw_stand_in_site(mw_traits_of(scan, node).domain, is_new);
    }
}

static int at_address(const void *address, const void *block)
{
    return mw_compare(*(const uint64_t *)address,
                      ((const struct mw_earlier_block *)block)->address);
}

static uint64_t reached_in(const struct mw_baseline *baseline, const struct mw_scan *scan,
                           uint32_t node)
{
    uint32_t number;
    if (node >= scan->graph.block_end)
        return mw_address_map_get(&baseline->root_ids, key_of(mw_root_at(scan, node)), &number)
                   ? baseline->root_bytes.items[number]
                   : 0;
    const uint64_t address = mw_node_at(&scan->graph, node)->address;
    const struct mw_earlier_block *block = bsearch(
        &address, baseline->blocks.items, baseline->blocks.count, sizeof *block, at_address);
    return block ? block->reached_bytes : 0;
}

uint64_t mw_gain_around(const struct mw_scan *scan, const struct mw_paths *paths,
                        const struct mw_baseline *now, uint32_t node)
{
    while (mw_traits_of(scan, mw_node_at(&scan->graph, node)).is_growing)
        node = paths->parent[node];
    return mw_rest(reached_in(now, scan, node), reached_in(scan->baseline, scan, node));
}
