/* The state of one look: a process, the graph of its memory, and what the nodes stand for. Each
 * file of this folder adds one part. Strings are interned in the target's evidence. */
#pragma once

#include "base/hash.h"
#include "sources/graph/graph.h"
#include "sources/process/hold.h"
#include "sources/process/python.h"
#include "sources/recording/follower.h"
#include "symbols/variables.h"

struct mw_baseline;
struct mw_object_reader;

/* A Python type, or a C++ class with a vtable. */
struct mw_node_type {
    uint64_t address; /* of the type object or the vtable */
    const char *name;
    const char *module;      /* of a Python class; may be NULL */
    uint32_t payload_offset; /* of the named class, inside the block of a make_shared */
    bool is_python;

    /* The rest is for Python's types. */
    const struct mw_object_reader *reader; /* NULL if its fields say it all */
    bool is_module;
    bool is_of_nanobind;
    uint64_t flags;
    uint32_t basic_size;
    uint32_t item_size;
    uint32_t first_field; /* the offset of those that `reader` leaves */
    int32_t dict_offset;
    int32_t weak_list_offset;
    uint64_t shared_keys;
    MW_VEC(struct mw_field {
        uint32_t offset;
        uint32_t name;
        enum mw_via via;
    })
    fields;
};

/* A variable, or a group of blocks that no variable reaches. What is not known is NULL or 0. */
struct mw_root {
    enum mw_root_kind kind;
    bool is_python;
    bool is_users;
    bool is_alias;     /* a library's global for a class of another module */
    const char *name;  /* a native global is named later, from its address */
    const char *scope; /* the function of a local, or the module of a Python global */
    const char *file;
    const struct mw_module *module;
    uint64_t address;          /* of a native global, or its offset among the thread-locals */
    struct mw_variable *local; /* a native one */
};

/* Words that were copied while the process stood still. */
struct mw_copy {
    uint64_t address;
    struct mw_buffer bytes;
};

struct mw_thread_copy {
    struct mw_registers registers;
    uint64_t thread_pointer;
    struct mw_copy stack;
    struct mw_copy thread_locals;
};

struct mw_sighted_pointer {
    uint64_t address;
    uint64_t value;
};

/* A cache of something that is known by its address. */
struct mw_address_map {
    MW_VEC(struct mw_address_entry {
        uint64_t address;
        uint32_t id;
    })
    entries;
    struct mw_hash index;
};

/* What a process that is not recorded has of one kind of memory. */
struct mw_found_domain {
    const char *name;
    struct mw_holding holding;
};

enum { MW_FOUND_HEAP, MW_FOUND_MMAP }; /* the first two of those */

struct mw_scan {
    struct mw_target *target;
    struct mw_python *python;
    const struct mw_follower *follower; /* NULL if the process is not recorded */
    size_t most_nodes;

    struct mw_graph graph;
    MW_VEC(struct mw_node_type) types; /* type 0 is unused */
    MW_VEC(struct mw_root) roots;
    struct mw_address_map type_ids;
    struct mw_address_map name_ids;
    MW_VEC(const char *) users_modules; /* Python's */
    bool has_arenas;                    /* so that Python keeps its small objects there */
    uint64_t type_type;                 /* the address of PyType_Type */

    /* These three are for a process that is not recorded. */
    MW_VEC(struct mw_found_domain) domains;
    uint64_t mapped_chunk_bytes;
    const struct mw_baseline *baseline; /* of an earlier look, or NULL */

    MW_VEC(struct mw_thread_copy) threads;
    MW_VEC(struct mw_sighted_pointer) global_pointers; /* by address */
};

void mw_scan_init(struct mw_scan *scan, struct mw_python *python,
                  const struct mw_follower *follower);
void mw_scan_deinit(struct mw_scan *scan);

void mw_address_map_deinit(struct mw_address_map *map);
MW_MUST_CHECK bool mw_address_map_get(const struct mw_address_map *map, uint64_t address,
                                      uint32_t *ret);
uint32_t mw_address_map_put(struct mw_address_map *map, uint64_t address,
                            uint32_t id); /* returns `id` */

/* Returns the root's node. */
uint32_t mw_scan_add_root(struct mw_scan *scan, struct mw_root root);

/* Without a ledger there are no sites. A node's `site` then has the number of its domain, and
 * whether it is new since the baseline. */
static inline uint32_t mw_stand_in_site(uint32_t domain, bool is_new)
{
    return domain * 2 + is_new;
}

struct mw_site_traits mw_traits_of(const struct mw_scan *scan, const struct mw_node *node);

static inline struct mw_stacks *mw_scan_strings(const struct mw_scan *scan)
{
    return &scan->target->evidence->stacks;
}

static inline const struct mw_node_type *mw_type_at(const struct mw_scan *scan, uint32_t node)
{
    return &scan->types.items[mw_node_at(&scan->graph, node)->type];
}

static inline const struct mw_root *mw_root_at(const struct mw_scan *scan, uint32_t node)
{
    return &scan->roots.items[mw_node_at(&scan->graph, node)->site];
}

/* Reads all that needs the process stopped. Returns false if there are too many nodes. */
MW_MUST_CHECK bool mw_read_graph(struct mw_scan *scan, const mw_held_threads *threads);

/* Its steps, in order. */
MW_MUST_CHECK bool mw_list_blocks(struct mw_scan *scan);
MW_MUST_CHECK bool mw_list_python_slots(struct mw_scan *scan);
void mw_find_python_objects(struct mw_scan *scan);
void mw_list_stated_blocks(struct mw_scan *scan);
void mw_add_python_roots(struct mw_scan *scan);
void mw_link_python_objects(struct mw_scan *scan);
void mw_link_native_blocks(struct mw_scan *scan);
void mw_copy_native_roots(struct mw_scan *scan, const mw_held_threads *threads);

/* Afterwards. The native blocks of Python's imports are half of a framework's graph, and seldom
 * change, so they are read while the process runs. */
void mw_link_imported_blocks(struct mw_scan *scan);
void mw_mark_aliases(struct mw_scan *scan);
void mw_add_native_roots(struct mw_scan *scan);
void mw_settle_reach(struct mw_scan *scan);
