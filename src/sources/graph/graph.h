/* A process's memory as a graph. The nodes are its blocks, in order of address, and then its roots.
 * An edge is a reference from one to another. Node 0 is the top, which points to every root. */
#pragma once

#include "base/alloc.h"

/* Where blocks overlap, the later kind is the inner one, and replaces the other. */
enum mw_node_kind {
    MW_NODE_MAPPING,
    MW_NODE_CHUNK, /* of malloc's, but not recorded */
    MW_NODE_BLOCK,
    MW_NODE_DEVICE,
    MW_NODE_POOLED,
    MW_NODE_DATA,   /* known to hold no pointers, such as a tensor's */
    MW_NODE_HANDLE, /* a device's block that is known only by an opaque pointer */
    MW_NODE_SLOT,   /* in one of Python's arenas */

    MW_NODE_OBJECT,    /* of Python's */
    MW_NODE_NAMESPACE, /* the dict of a module, whose entries are roots */
    MW_NODE_BODY,      /* an array whose contents count as edges of the object that owns it */
    MW_NODE_ROOT,
};

/* How likely an edge is to be a stale word or a borrowed pointer. A block is as doubtful as the
 * worst edge on its best path, and only its best paths count. */
enum mw_doubt {
    MW_CERTAIN,         /* a reference between Python objects */
    MW_POINTER,         /* a pointer to the start of a block, or one in the user's own variable */
    MW_OPERAND,         /* a slot of Python's value stack, or an int that equals an address */
    MW_LIBRARY_POINTER, /* in a library's own variables, which often only observe a block */
    MW_INTERIOR,        /* a pointer into a block, or a word in the user's stack frame */
    MW_STRAY,           /* any other word on a stack or in libc */
    MW_UNREACHED,
    MW_DROPPED, /* an edge that does not count */
};

/* What the `value` of an edge is. */
enum mw_via {
    MW_VIA_NOTHING,
    MW_VIA_OFFSET, /* of the pointer in its block, in words */
    MW_VIA_INDEX,
    MW_VIA_ENTRY,      /* none: an item of a set, or one whose key is not shown */
    MW_VIA_KEY_OBJECT, /* none: the key itself */
    MW_VIA_ATTRIBUTES, /* none: a dict whose keys are attributes */
    MW_VIA_KEY,        /* for the rest, the id of an interned string */
    MW_VIA_ATTRIBUTE,
    MW_VIA_FIELD,    /* like an attribute, but never part of a keeper's name */
    MW_VIA_VARIABLE, /* of a frame or a closure, or a parameter with a default */
};

enum {
    MW_WORD = 8,
    MW_OFFSET_UNIT = 16,
    MW_MANY_REFERENCES = 63,
    MW_LARGEST_VALUE = (1 << 24) - 1
};

#define MW_HIGHEST_ADDRESS ((UINT64_C(1) << 48) - 1)
#define MW_LARGEST_NODE ((UINT64_C(1) << 40) - 1)

struct mw_node {
    uint64_t address : 48;
    uint64_t kind : 4;
    uint64_t doubt : 3;
    uint64_t object_offset : 3; /* in units of MW_OFFSET_UNIT */
    uint64_t references : 6;    /* a Python object's count, up to MW_MANY_REFERENCES */
    uint64_t size : 40;
    uint64_t type : 24;  /* an id in types.h, or 0 */
    uint32_t site;       /* its id in the ledger + 1, or 0; for a root, its id in roots.h */
    uint32_t first_edge; /* 0 if it has none */
};

struct mw_edge {
    uint32_t to;
    uint32_t value : 24;
    uint32_t via : 4;
    uint32_t doubt : 3;
    uint32_t is_last : 1;
};

typedef MW_VEC(struct mw_node) mw_nodes;

struct mw_graph {
    mw_nodes nodes;
    MW_VEC(struct mw_edge) edges; /* those of a node come together; edge 0 is unused */
    uint32_t block_end;           /* the blocks are the nodes from 1 up to this */

    /* For mw_graph_find, which touches as few cache lines as it can. A span is a stretch of
     * addresses in which a block starts. */
    MW_VEC(uint64_t) span_numbers;
    MW_VEC(uint32_t) first_blocks; /* from the start of each page of each span on; and one more */
    uint16_t *page_offsets;        /* of each block's start */
    uint32_t span_guesses[1024];   /* an index in span_numbers, by the low bits of a number */
};

void mw_graph_init(struct mw_graph *graph);
void mw_graph_deinit(struct mw_graph *graph);

/* Appends a block, unless its address or size is impossible. */
void mw_nodes_add(mw_nodes *nodes, enum mw_node_kind kind, uint64_t address, uint64_t size,
                  uint32_t site);

/* Sorts the nodes from `first` on. */
void mw_nodes_sort(mw_nodes *nodes, size_t first);

/* Moves sorted blocks into a graph that has no edges or roots yet. Node ids change. */
void mw_graph_merge(struct mw_graph *graph, mw_nodes *blocks);

/* The block that `address` lies in, or 0. */
uint32_t mw_graph_find(const struct mw_graph *graph, uint64_t address);

uint32_t mw_graph_add_root(struct mw_graph *graph, uint32_t root);

/* The edges of a node must be added one after another. An edge to node 0 or to itself is ignored.
 */
void mw_graph_link(struct mw_graph *graph, uint32_t from, uint32_t to, enum mw_doubt doubt,
                   enum mw_via via, uint64_t value);

static inline struct mw_node *mw_node_at(const struct mw_graph *graph, uint32_t id)
{
    return &graph->nodes.items[id];
}

/* Where references to it point. */
static inline uint64_t mw_object_address(const struct mw_node *node)
{
    return node->address + (uint64_t)node->object_offset * MW_OFFSET_UNIT;
}

static inline bool mw_is_object(const struct mw_node *node)
{
    return node->kind == MW_NODE_OBJECT || node->kind == MW_NODE_NAMESPACE;
}

static inline uint64_t mw_node_end(const struct mw_node *node)
{
    return node->address +
           (node->kind == MW_NODE_HANDLE ? (uint64_t)MW_WORD : mw_max((uint64_t)node->size, 1));
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `edge` is a name */
#define mw_each_edge(edge, graph, id)                                                              \
    for (struct mw_edge *edge = mw_node_at(graph, id)->first_edge                                  \
                                    ? &(graph)->edges.items[mw_node_at(graph, id)->first_edge]     \
                                    : NULL;                                                        \
         edge; edge = edge->is_last ? NULL : edge + 1)                                             \
        if (edge->doubt != MW_DROPPED)
/* NOLINTEND(bugprone-macro-parentheses) */
