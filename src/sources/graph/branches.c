/* The tree of retained sizes, cut down to what a reader can take in. Siblings that are alike share
 * a branch, and their children are then siblings. */
#include "sources/graph/keepers.h"
#include "sources/graph/naming.h"

enum { MOST_BRANCHES = 400, SMALLEST_SHARE = 200 /* one in that many */ };

struct tree {
    const struct mw_scan *scan;
    const struct mw_paths *paths;
    struct mw_stacks *texts;
    struct mw_look *look;
    uint64_t *bytes; /* these four are by node */
    uint32_t *blocks;
    uint32_t *first_child;
    uint32_t *next; /* among its siblings, and later in its group */
    uint64_t least;
};

struct group {
    uint32_t first;
    uint64_t count;
    struct mw_holding retained;
};

/* A Python variable and its value are shown as one. */
static bool is_python_variable(const struct tree *tree, uint32_t node)
{
    if (node < tree->scan->graph.block_end)
        return false;
    const struct mw_root *root = mw_root_at(tree->scan, node);
    return root->is_python && root->kind != MW_ROOT_CYCLE && root->kind != MW_ROOT_UNKNOWN;
}

static const struct mw_edge *edge_to(const struct tree *tree, uint32_t node)
{
    return &tree->scan->graph.edges.items[tree->paths->edge[node]];
}

/* The root that names the node, or 0. */
static uint32_t root_of(const struct tree *tree, uint32_t node)
{
    const uint32_t parent = tree->paths->parent[node];
    return !parent ? node : is_python_variable(tree, parent) ? parent : 0;
}

/* A small thing with a name of its own goes with the others of its type. */
static bool shows_label(const struct tree *tree, uint32_t node, uint64_t parent_count)
{
    const enum mw_via via = edge_to(tree, node)->via;
    return via >= MW_VIA_KEY &&
           (tree->bytes[node] >= tree->least || (parent_count > 1 && via != MW_VIA_KEY));
}

static uint64_t key_of(const struct tree *tree, uint32_t id, uint64_t parent_count)
{
    const struct mw_node *node = mw_node_at(&tree->scan->graph, id);
    if (root_of(tree, id) && tree->bytes[id] >= tree->least)
        return UINT64_C(1) << 63 | id;
    return (uint64_t)(shows_label(tree, id, parent_count) ? edge_to(tree, id)->value : 0) << 24 |
           node->type;
}

static const char *name_of(const struct tree *tree, const struct group *group,
                           uint64_t parent_count)
{
    const uint32_t root = root_of(tree, group->first);
    if (root && tree->bytes[group->first] >= tree->least) {
        const struct mw_root named = mw_named_root(tree->scan, root, 0);
        return mw_intern(tree->texts, mw_root_text(tree->scan, &named));
    }
    if (shows_label(tree, group->first, parent_count))
        return mw_intern(
            tree->texts,
            mw_scan_strings(tree->scan)->strings.items[edge_to(tree, group->first)->value]);
    return NULL;
}

static int largest_first(const void *a, const void *b)
{
    const struct group *one = a;
    const struct group *other = b;
    return mw_compare(other->retained.bytes, one->retained.bytes)
               ?: mw_compare(one->first, other->first);
}

static void add_children(struct tree *tree, const struct group *parents, uint32_t depth)
{
    mw_autovec MW_VEC(struct group) groups = {0};
    struct mw_address_map group_ids = {0};
    uint32_t parent = parents->first;
    for (uint64_t left = parents->count; left; left--, parent = tree->next[parent]) {
        for (uint32_t child = tree->first_child[parent], sibling; child; child = sibling) {
            sibling = tree->next[child];
            const uint64_t key = key_of(tree, child, parents->count);
            uint32_t number;
            if (!groups.count || !mw_address_map_get(&group_ids, key, &number)) {
                number = mw_address_map_put(&group_ids, key, (uint32_t)groups.count);
                mw_vec_push(&groups, {0});
            }
            struct group *group = &groups.items[number];
            tree->next[child] = group->first;
            *group = (struct group){child,
                                    group->count + 1,
                                    {group->retained.bytes + tree->bytes[child],
                                     group->retained.blocks + tree->blocks[child]}};
        }
    }
    mw_address_map_deinit(&group_ids);
    mw_vec_sort(&groups, largest_first);
    mw_vec_each (group, &groups) {
        /* Past the limit, only the top still gets its branches. */
        if (group->retained.bytes < tree->least ||
            (depth && tree->look->tree.count >= MOST_BRANCHES))
            return;
        mw_vec_push(&tree->look->tree,
                    {depth, name_of(tree, group, parents->count),
                     mw_intern(tree->texts, mw_type_at(tree->scan, group->first)->name),
                     group->count, group->retained});
        if (depth + 1 < MW_DEEPEST_BRANCH)
            add_children(tree, group, depth + 1);
    }
}

void mw_find_branches(const struct mw_scan *scan, const struct mw_paths *paths,
                      struct mw_stacks *texts, struct mw_look *ret)
{
    const size_t count = scan->graph.nodes.count;
    mw_autofree uint64_t *bytes = mw_zalloc(count, sizeof *bytes);
    mw_autofree uint32_t *blocks = mw_zalloc(count, sizeof *blocks);
    mw_autofree uint32_t *first_child = mw_zalloc(count, sizeof *first_child);
    mw_autofree uint32_t *next = mw_zalloc(count, sizeof *next);
    struct tree tree = {scan, paths, texts, ret, bytes, blocks, first_child, next};
    for (size_t at = paths->count; at--;) {
        const uint32_t id = paths->order[at];
        const uint32_t dominator =
            is_python_variable(&tree, paths->dominator[id]) ? 0 : paths->dominator[id];
        bytes[id] += mw_node_at(&scan->graph, id)->size;
        blocks[id] += id < scan->graph.block_end;
        if (!blocks[id])
            continue;
        bytes[dominator] += bytes[id];
        blocks[dominator] += blocks[id];
        next[id] = first_child[dominator];
        first_child[dominator] = id;
    }
    tree.least = bytes[0] / SMALLEST_SHARE + 1;
    add_children(&tree, &(struct group){0, 1}, 0);
}
