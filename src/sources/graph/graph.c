#include "sources/graph/graph.h"

enum { PAGE_BITS = 12 };

void mw_graph_init(struct mw_graph *graph)
{
    *graph = (struct mw_graph){.block_end = 1};
    mw_vec_push(&graph->nodes, {.kind = MW_NODE_ROOT});
    mw_vec_push(&graph->edges, {0});
}

void mw_graph_deinit(struct mw_graph *graph)
{
    mw_vec_deinit(&graph->nodes);
    mw_vec_deinit(&graph->edges);
    mw_vec_deinit(&graph->pages);
    mw_vec_deinit(&graph->large_blocks);
    mw_hash_deinit(&graph->page_index);
}

void mw_nodes_add(mw_nodes *nodes, enum mw_node_kind kind, uint64_t address, uint64_t size, uint32_t site)
{
    if (address && address < MW_HIGHEST_ADDRESS - MW_LARGEST_NODE && size <= MW_LARGEST_NODE)
        mw_vec_push(nodes, {address & MW_HIGHEST_ADDRESS, kind & 15, MW_UNREACHED, 0, size & MW_LARGEST_NODE, 0, site});
}

static int by_address(const void *a, const void *b)
{
    const struct mw_node *one = a;
    const struct mw_node *other = b;
    return mw_compare(one->address, other->address) ?: mw_compare(one->kind, other->kind);
}

void mw_nodes_sort(mw_nodes *nodes, size_t first)
{
    if (first < nodes->count)
        qsort(nodes->items + first, nodes->count - first, sizeof *nodes->items, by_address);
}

/* A handle is the address of the driver's own record. That record stays, less its first word. */
static void drop_outer_blocks(mw_nodes *nodes)
{
    struct mw_node *last = nodes->items;
    for (const struct mw_node *next = last + 1; next < nodes->items + nodes->count; next++) {
        const struct mw_node inner = *next;
        if (last == nodes->items || inner.address >= mw_node_end(last)) {
            *++last = inner;
        } else if (inner.kind == MW_NODE_HANDLE && inner.address == last->address && last->kind < MW_NODE_HANDLE && last->size > MW_WORD) {
            last[1] = last[0];
            last[1].address += MW_WORD;
            last[1].size -= MW_WORD;
            *last++ = inner;
        } else if (inner.kind > last->kind && inner.address >= last->address) {
            *last = inner;
        }
    }
    nodes->count = (size_t)(last - nodes->items) + 1;
}

static void build_index(struct mw_graph *graph)
{
    graph->pages.count = graph->large_blocks.count = 0;
    mw_hash_deinit(&graph->page_index);
    for (uint32_t id = 1; id < graph->block_end; id++) {
        const struct mw_node *node = mw_node_at(graph, id);
        const uint64_t start = node->address;
        if (mw_node_end(node) - start > 1 << PAGE_BITS) {
            mw_vec_push(&graph->large_blocks, {start, id});
            continue;
        }
        for (uint64_t page = start >> PAGE_BITS; page <= (mw_node_end(node) - 1) >> PAGE_BITS; page++) {
            if (!graph->pages.count || mw_vec_last(&graph->pages)->page != page) {
                mw_hash_add(&graph->page_index, mw_mix(page), graph->pages.count);
                mw_vec_push(&graph->pages, {page, id});
            }
            mw_vec_last(&graph->pages)->last = id;
        }
    }
}

void mw_graph_merge(struct mw_graph *graph, mw_nodes *blocks)
{
    mw_nodes *nodes = &graph->nodes;
    size_t old = nodes->count;
    size_t added = mw_min(blocks->count, INT32_MAX - old);
    if (old + added > nodes->capacity)
        nodes->items = mw_grow(nodes->items, &nodes->capacity, old + added, sizeof *nodes->items);
    nodes->count += added;
    for (struct mw_node *place = mw_vec_last(nodes); added; place--)
        *place = by_address(&nodes->items[old - 1], &blocks->items[added - 1]) > 0 ? nodes->items[--old]
                                                                                 : blocks->items[--added];
    mw_vec_deinit(blocks);
    drop_outer_blocks(nodes);
    graph->block_end = (uint32_t)nodes->count;
    build_index(graph);
}

static uint32_t find_small(const struct mw_graph *graph, uint64_t address)
{
    struct mw_hash_search search = mw_hash_search(&graph->page_index, mw_mix(address >> PAGE_BITS));
    for (uint32_t id; mw_hash_next(&search, &id);) {
        const struct mw_page_entry *entry = &graph->pages.items[id];
        if (entry->page != address >> PAGE_BITS)
            continue;
        uint32_t found = entry->first;
        for (uint32_t count = entry->last - found + 1; count > 1; count -= count / 2)
            found += mw_node_at(graph, found + count / 2)->address <= address ? count / 2 : 0;
        return found;
    }
    return 0;
}

static uint32_t find_large(const struct mw_graph *graph, uint64_t address)
{
    const struct mw_large_entry *found = graph->large_blocks.items;
    for (size_t count = graph->large_blocks.count; count > 1; count -= count / 2)
        found += found[count / 2].start <= address ? count / 2 : 0;
    return graph->large_blocks.count ? found->node : 0;
}

static bool contains(const struct mw_graph *graph, uint32_t id, uint64_t address)
{
    return id && address >= mw_node_at(graph, id)->address && address < mw_node_end(mw_node_at(graph, id));
}

uint32_t mw_graph_find(const struct mw_graph *graph, uint64_t address)
{
    if (graph->block_end == 1 || address < mw_node_at(graph, 1)->address ||
        address >= mw_node_end(mw_node_at(graph, graph->block_end - 1)))
        return 0;
    uint32_t id = find_small(graph, address);
    return contains(graph, id, address) || contains(graph, id = find_large(graph, address), address) ? id : 0;
}

uint32_t mw_graph_add_root(struct mw_graph *graph, uint32_t root)
{
    mw_vec_push(&graph->nodes, {.kind = MW_NODE_ROOT, .doubt = MW_UNREACHED, .site = root});
    return (uint32_t)graph->nodes.count - 1;
}

void mw_graph_link(struct mw_graph *graph, uint32_t from, uint32_t to, enum mw_doubt doubt, enum mw_via via,
                   uint64_t value)
{
    if (!to || to == from || graph->edges.count == UINT32_MAX)
        return;
    struct mw_node *node = mw_node_at(graph, from);
    if (node->first_edge)
        mw_vec_last(&graph->edges)->is_last = false;
    else
        node->first_edge = (uint32_t)graph->edges.count;
    mw_vec_push(&graph->edges, {to, mw_min(value, MW_LARGEST_VALUE) & MW_LARGEST_VALUE, via & 15, doubt & 7, true});
}
