/* The table by type. A block without a type, such as an array's data, counts for the nearest
 * object that keeps it. */
#include "sources/graph/keepers.h"

enum { MOST_TYPES = 200 };

static int largest_first(const void *a, const void *b)
{
    const struct mw_type_total *one = a;
    const struct mw_type_total *other = b;
    return mw_compare(other->bytes, one->bytes) ?: mw_compare(other->count, one->count);
}

void mw_total_types(const struct mw_scan *scan, const struct mw_paths *paths,
                    struct mw_stacks *texts, struct mw_look *ret)
{
    mw_autofree uint32_t *owners = mw_zalloc(scan->graph.nodes.count, sizeof *owners); /* types */
    struct mw_address_map rows = {0};
    for (size_t at = 0; at < paths->count; at++) {
        const uint32_t id = paths->order[at];
        const struct mw_node *node = mw_node_at(&scan->graph, id);
        if (node->kind == MW_NODE_ROOT)
            continue;
        owners[id] = (uint32_t)node->type ?: owners[paths->dominator[id]];
        const char *type = scan->types.items[owners[id]].name;
        const uint64_t key = type ? (uintptr_t)type : ~(uint64_t)node->size;
        uint32_t row;
        if (!mw_address_map_get(&rows, key, &row)) {
            row = mw_address_map_put(&rows, key, (uint32_t)ret->types.count);
            mw_vec_push(&ret->types, {type, type ? 0 : node->size});
        }
        ret->types.items[row].count += node->type || !type;
        ret->types.items[row].bytes += node->size;
        ret->bytes += node->size;
    }
    mw_address_map_deinit(&rows);
    mw_vec_sort(&ret->types, largest_first);
    ret->types.count = mw_min(ret->types.count, MOST_TYPES);
    mw_vec_each (total, &ret->types)
        total->type = mw_intern(texts, total->type);
}
