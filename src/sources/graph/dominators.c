/* The semi-NCA algorithm of Georgiadis and Tarjan. Nothing recurses, since a linked list makes the
 * search as deep as the graph is large. Here a node is known by its number in depth-first order. */
#include "sources/graph/dominators.h"

struct search {
    const struct mw_graph *graph;
    uint32_t count;
    uint32_t *number_of; /* by id; 0 until it is reached */
    uint32_t *parent;    /* in the search; later the immediate dominator */
    uint32_t *source_end;
    uint32_t *sources; /* of each node's incoming edges, but for the one from its parent */
};

static void number_nodes(struct search *search)
{
    const struct mw_graph *graph = search->graph;
    mw_autofree uint32_t *next_edge = mw_zalloc(graph->nodes.count, sizeof *next_edge);
    next_edge[0] = mw_node_at(graph, 0)->first_edge;
    search->count = 1;
    for (uint32_t at = 0; at || next_edge[at];) {
        if (!next_edge[at]) {
            at = search->parent[at];
            continue;
        }
        const struct mw_edge edge = graph->edges.items[next_edge[at]];
        next_edge[at] = edge.is_last ? 0 : next_edge[at] + 1;
        if (edge.doubt == MW_DROPPED || search->number_of[edge.to])
            continue;
        search->parent[search->count] = at;
        at = search->number_of[edge.to] = search->count++;
        next_edge[at] = mw_node_at(graph, edge.to)->first_edge;
    }
}

/* Counts the incoming edges, or stores them if there is room. Either moves `source_end` on. */
static void pass_sources(struct search *search)
{
    for (uint32_t id = 0; id < search->graph->nodes.count; id++) {
        const uint32_t from = search->number_of[id];
        if (id && !from)
            continue;
        mw_each_edge (edge, search->graph, id) {
            const uint32_t to = search->number_of[edge->to];
            if (search->parent[to] == from)
                continue;
            if (search->sources)
                search->sources[search->source_end[to]] = from;
            search->source_end[to]++;
        }
    }
}

static void list_sources(struct search *search)
{
    search->source_end = mw_zalloc(search->count, sizeof *search->source_end);
    pass_sources(search);
    uint32_t total = 0;
    for (uint32_t at = 0; at < search->count; at++) {
        const uint32_t count = search->source_end[at];
        search->source_end[at] = total;
        total += count;
    }
    search->sources = mw_zalloc(total, sizeof *search->sources);
    pass_sources(search);
}

/* A forest of the nodes that are done. `least` is the least semidominator from a node up to, but
 * not including, its `ancestor`. */
struct link {
    uint32_t ancestor;
    uint32_t least;
};

/* The least semidominator among `node` and its ancestors above `limit`. It halves the path. */
static uint32_t least_above(struct link *links, uint32_t node, uint32_t limit)
{
    uint32_t least = UINT32_MAX;
    for (; node > limit; node = links[node].ancestor) {
        struct link *link = &links[node];
        if (link->ancestor > limit) {
            link->least = mw_min(link->least, links[link->ancestor].least);
            link->ancestor = links[link->ancestor].ancestor;
        }
        least = mw_min(least, link->least);
    }
    return least;
}

/* Each replaces its node's entry in `source_end`, which is then no longer needed. */
static uint32_t *find_semidominators(struct search *search)
{
    mw_autofree struct link *links = mw_zalloc(search->count, sizeof *links);
    for (uint32_t at = search->count - 1; at; at--) {
        uint32_t least = search->parent[at];
        for (uint32_t i = search->source_end[at - 1]; i < search->source_end[at]; i++) {
            const uint32_t source = search->sources[i];
            const uint32_t candidate = source <= at ? source : least_above(links, source, at);
            least = mw_min(least, candidate);
        }
        links[at] = (struct link){search->parent[at], least};
        search->source_end[at] = least;
    }
    return search->source_end;
}

/* Each dominator is the nearest one of the parent's that is no deeper than the semidominator. The
 * jumps, as in Myers's random-access stack, keep that search logarithmic on long chains. */
static void climb_to_dominators(struct search *search, const uint32_t *semidominators)
{
    mw_autofree struct rung {
        uint32_t depth;
        uint32_t jump;
    } *rungs = mw_zalloc(search->count, sizeof *rungs);
    for (uint32_t at = 1; at < search->count; at++) {
        uint32_t up = search->parent[at];
        while (up > semidominators[at])
            up = rungs[up].jump > semidominators[at] ? rungs[up].jump : search->parent[up];
        search->parent[at] = up;
        const struct rung near = rungs[up];
        const struct rung far = rungs[near.jump];
        rungs[at] = (struct rung){
            near.depth + 1,
            near.depth - far.depth == far.depth - rungs[far.jump].depth ? far.jump : up};
    }
}

uint32_t *mw_find_dominators(const struct mw_graph *graph)
{
    struct search search = {graph, 0, mw_zalloc(graph->nodes.count, sizeof(uint32_t)),
                            mw_zalloc(graph->nodes.count, sizeof(uint32_t))};
    number_nodes(&search);
    list_sources(&search);
    const uint32_t *semidominators = find_semidominators(&search);
    free(search.sources);
    climb_to_dominators(&search, semidominators);

    uint32_t *id_of = search.source_end;
    for (uint32_t id = 1; id < graph->nodes.count; id++)
        id_of[search.number_of[id]] = id;
    id_of[0] = 0;
    for (uint32_t id = 1; id < graph->nodes.count; id++)
        search.number_of[id] = id_of[search.parent[search.number_of[id]]];
    free(search.source_end);
    free(search.parent);
    return search.number_of;
}
