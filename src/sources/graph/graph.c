#include "sources/graph/graph.h"

#include <string.h>

enum { PAGE_SIZE = 4096, PAGES_PER_SPAN = 256, SPAN_SIZE = PAGES_PER_SPAN * PAGE_SIZE };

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
    mw_vec_deinit(&graph->span_numbers);
    mw_vec_deinit(&graph->first_blocks);
    free(graph->page_offsets);
}

void mw_nodes_add(mw_nodes *nodes, enum mw_node_kind kind, uint64_t address, uint64_t size,
                  uint32_t site)
{
    if (address && size <= MW_LARGEST_NODE && address < MW_HIGHEST_ADDRESS - size)
        mw_vec_push(nodes, {address & MW_HIGHEST_ADDRESS, kind & 15, MW_UNREACHED,
                            .size = size & MW_LARGEST_NODE, .site = site});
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
        } else if (inner.kind == MW_NODE_HANDLE && inner.address == last->address &&
                   last->kind < MW_NODE_HANDLE && last->size > MW_WORD) {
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

static uint32_t count_blocks_in(const struct mw_graph *graph, size_t span_index)
{
    const uint32_t *first = graph->first_blocks.items + span_index * PAGES_PER_SPAN;
    return first[PAGES_PER_SPAN] - first[0];
}

/* Of the spans that share a guess, most pointers lead to the one with the most blocks. */
static void guess_spans(struct mw_graph *graph)
{
    memset(graph->span_guesses, 0, sizeof graph->span_guesses);
    for (uint32_t at = 0; at < graph->span_numbers.count; at++) {
        const size_t slot = graph->span_numbers.items[at] % mw_countof(graph->span_guesses);
        uint32_t *guess = &graph->span_guesses[slot];
        if (!*guess || count_blocks_in(graph, at) > count_blocks_in(graph, *guess))
            *guess = at;
    }
}

static void build_index(struct mw_graph *graph)
{
    graph->span_numbers.count = graph->first_blocks.count = 0;
    free(graph->page_offsets);
    graph->page_offsets = NULL;
    graph->page_offsets = mw_zalloc(graph->block_end, sizeof *graph->page_offsets);
    for (uint32_t id = 1; id < graph->block_end;) {
        const uint64_t span = *mw_vec_push(&graph->span_numbers,
                                           (uint64_t)mw_node_at(graph, id)->address / SPAN_SIZE);
        for (uint64_t end = span * SPAN_SIZE + PAGE_SIZE; end <= (span + 1) * SPAN_SIZE;
             end += PAGE_SIZE) {
            mw_vec_push(&graph->first_blocks, id);
            for (; id < graph->block_end && mw_node_at(graph, id)->address < end; id++)
                graph->page_offsets[id] = (uint16_t)(mw_node_at(graph, id)->address % PAGE_SIZE);
        }
    }
    mw_vec_push(&graph->first_blocks, graph->block_end);
    guess_spans(graph);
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
        *place = by_address(&nodes->items[old - 1], &blocks->items[added - 1]) > 0
                     ? nodes->items[--old]
                     : blocks->items[--added];
    mw_vec_deinit(blocks);
    drop_outer_blocks(nodes);
    graph->block_end = (uint32_t)nodes->count;
    build_index(graph);
}

/* The last block that starts at or below `address`, or 0. The searches multiply instead of
 * branching, since no branch here could be predicted. */
static uint32_t find_start(const struct mw_graph *graph, uint64_t address)
{
    const uint64_t *spans = graph->span_numbers.items;
    const uint64_t span = address / SPAN_SIZE;
    if (!graph->span_numbers.count || span < spans[0] || address > MW_HIGHEST_ADDRESS)
        return 0;
    size_t at = graph->span_guesses[span % mw_countof(graph->span_guesses)];
    if (spans[at] != span) {
        at = 0;
        for (size_t count = graph->span_numbers.count; count > 1; count -= count / 2)
            at += (spans[at + count / 2] <= span) * (count / 2);
    }
    const uint32_t *first = graph->first_blocks.items + at * PAGES_PER_SPAN;
    if (spans[at] != span)
        return first[PAGES_PER_SPAN] - 1;
    first += address % SPAN_SIZE / PAGE_SIZE;
    uint32_t found = first[0] - 1;
    for (uint32_t count = first[1] - found; count > 1; count -= count / 2)
        found += (graph->page_offsets[found + count / 2] <= address % PAGE_SIZE) * (count / 2);
    return found;
}

uint32_t mw_graph_find(const struct mw_graph *graph, uint64_t address)
{
    const uint32_t id = find_start(graph, address);
    return id && address < mw_node_end(mw_node_at(graph, id)) ? id : 0;
}

uint32_t mw_graph_add_root(struct mw_graph *graph, uint32_t root)
{
    mw_vec_push(&graph->nodes, {.kind = MW_NODE_ROOT, .doubt = MW_UNREACHED, .site = root});
    return (uint32_t)graph->nodes.count - 1;
}

void mw_graph_link(struct mw_graph *graph, uint32_t from, uint32_t to, enum mw_doubt doubt,
                   enum mw_via via, uint64_t value)
{
    if (!to || to == from || graph->edges.count == UINT32_MAX)
        return;
    struct mw_node *node = mw_node_at(graph, from);
    if (node->first_edge)
        mw_vec_last(&graph->edges)->is_last = false;
    else
        node->first_edge = (uint32_t)graph->edges.count;
    mw_vec_push(&graph->edges, {to, mw_min(value, MW_LARGEST_VALUE) & MW_LARGEST_VALUE, via & 15,
                                doubt & 7, true});
}
