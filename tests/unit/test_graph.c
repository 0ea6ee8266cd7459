/* The graph's index and its dominators, against naive references. */
#include "support.h"

#include "sources/graph/dominators.h"

enum { TRIES = 400, MOST_NODES = 60, SPACING = 64, LONG_CHAIN = 300000 };

static void add_blocks(struct mw_graph *graph, uint32_t count)
{
    mw_graph_init(graph);
    mw_nodes blocks = {0};
    for (uint64_t id = 1; id < count; id++)
        mw_nodes_add(&blocks, MW_NODE_BLOCK, id * SPACING, 1 + random_below(SPACING), 0);
    mw_graph_merge(graph, &blocks);
}

static uint64_t bytes_reached(const struct mw_graph *graph, uint32_t id, uint32_t avoided,
                              bool *is_seen)
{
    if (id == avoided || is_seen[id])
        return 0;
    is_seen[id] = true;
    uint64_t bytes = mw_node_at(graph, id)->size;
    mw_each_edge (edge, graph, id)
        bytes += bytes_reached(graph, edge->to, avoided, is_seen);
    return bytes;
}

TEST(retained_sizes_are_what_removing_a_node_frees)
{
    for (int attempt = 0; attempt < TRIES; attempt++) {
        const uint32_t count = 2 + (uint32_t)random_below(MOST_NODES - 1);
        const uint64_t most_edges = 2 + random_below(3);
        const uint64_t reach = random_below(2) ? count : 5; /* short edges make deep trees */
        struct mw_graph graph;
        add_blocks(&graph, count);
        for (uint32_t id = 0; id < count; id++)
            for (uint64_t left = 1 + random_below(most_edges); left; left--)
                mw_graph_link(&graph, id,
                              (uint32_t)((id + count - 1 + random_below(reach)) % count),
                              random_below(10) ? MW_POINTER : MW_DROPPED, MW_VIA_NOTHING, 0);

        bool is_reached[MOST_NODES] = {0};
        const uint64_t whole = bytes_reached(&graph, 0, count, is_reached);
        mw_autofree uint32_t *dominators = mw_find_dominators(&graph);
        uint64_t retained[MOST_NODES] = {0};
        for (uint32_t id = 1; id < count; id++)
            for (uint32_t up = is_reached[id] ? id : 0; up; up = dominators[up])
                retained[up] += mw_node_at(&graph, id)->size;
        for (uint32_t id = 1; id < count; id++)
            assert_int_equal(retained[id],
                             whole - bytes_reached(&graph, 0, id, (bool[MOST_NODES]){0}));
        mw_graph_deinit(&graph);
    }
}

/* The end of the chain points to as many leaves as the chain is long, and so does its start. That
 * makes the textbook's last step quadratic. */
TEST(a_long_chain_needs_no_recursion_and_little_time)
{
    struct mw_graph graph;
    add_blocks(&graph, 2 * LONG_CHAIN);
    for (uint32_t id = 0; id < LONG_CHAIN; id++) {
        mw_graph_link(&graph, id, id + 1 < LONG_CHAIN ? id + 1 : 0, MW_POINTER, MW_VIA_NOTHING, 0);
        for (uint32_t leaf = LONG_CHAIN; (id == 1 || id == LONG_CHAIN - 1) && leaf < 2 * LONG_CHAIN;
             leaf++)
            mw_graph_link(&graph, id, leaf, MW_POINTER, MW_VIA_NOTHING, 0);
    }
    mw_autofree uint32_t *dominators = mw_find_dominators(&graph);
    for (uint32_t id = 1; id < 2 * LONG_CHAIN; id++)
        assert_int_equal(dominators[id], id < LONG_CHAIN ? id - 1 : 1);
    mw_graph_deinit(&graph);
}

TEST(an_address_is_found_in_its_block)
{
    struct mw_graph graph;
    mw_graph_init(&graph);
    mw_nodes blocks = {0};
    uint64_t end = 1;
    for (int count = 0; count < 3000; count++) {
        const uint64_t start =
            end + random_below(UINT64_C(1) << random_below(24)) * random_below(2);
        end = start + 1 + random_below(UINT64_C(1) << random_below(23));
        mw_nodes_add(&blocks, MW_NODE_BLOCK, start, end - start, 0);
    }
    mw_graph_merge(&graph, &blocks);
    assert_int_equal(graph.block_end, 3001);
    for (uint32_t id = 1; id < graph.block_end; id++) {
        const struct mw_node *node = mw_node_at(&graph, id);
        assert_int_equal(mw_graph_find(&graph, node->address), id);
        assert_int_equal(mw_graph_find(&graph, node->address + random_below(node->size)), id);
        assert_int_equal(mw_graph_find(&graph, node->address - UINT64_C(1)),
                         mw_node_end(node - 1) == node->address ? id - 1 : 0);
    }
    assert_int_equal(mw_graph_find(&graph, end), 0);
    assert_int_equal(mw_graph_find(&graph, UINT64_MAX), 0);
    mw_graph_deinit(&graph);
}

TEST(inner_blocks_replace_the_one_around_them)
{
    struct mw_graph graph;
    mw_graph_init(&graph);
    mw_nodes blocks = {0};
    mw_nodes_add(&blocks, MW_NODE_POOLED, 1500, 100, 0);
    mw_nodes_add(&blocks, MW_NODE_POOLED, 1000, 100, 0);
    mw_nodes_add(&blocks, MW_NODE_DEVICE, 1000, 1000, 0);
    mw_nodes_add(&blocks, MW_NODE_HANDLE, 3000, MW_GIB, 0);
    mw_nodes_add(&blocks, MW_NODE_BLOCK, 3000, 200, 0);
    mw_nodes_sort(&blocks, 0);
    mw_graph_merge(&graph, &blocks);
    const uint64_t addresses[] = {1000, 1200, 1599, 3000, 3100, 3200};
    const uint32_t ids[] = {1, 0, 2, 3, 4, 0};
    for (size_t i = 0; i < mw_countof(ids); i++)
        assert_int_equal(mw_graph_find(&graph, addresses[i]), ids[i]);
    mw_graph_deinit(&graph);
}

RUN_TESTS(CASE(retained_sizes_are_what_removing_a_node_frees),
          CASE(a_long_chain_needs_no_recursion_and_little_time),
          CASE(an_address_is_found_in_its_block), CASE(inner_blocks_replace_the_one_around_them))
