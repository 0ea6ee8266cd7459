#include "analysis/tree.h"

#include <assert.h>
#include <string.h>

#include "analysis/places.h"

/* The frames of one site's stack that are not yet in the tree. */
struct path {
    size_t next; /* in the builder's frames */
    uint64_t bytes;
    uint32_t left;
    mw_frame_id key; /* of its next frame, or 0 if it has ended */
};

/* Paths that share a node. */
struct branch {
    struct path *paths;
    size_t count;
    struct mw_tree_node node;
};

struct builder {
    const struct mw_stacks *stacks;
    int step;
    uint64_t least_bytes;
    mw_frame_list frames; /* of all paths, each innermost first */
    mw_frame_id *keys;    /* by frame id: the first frame seen at the same place */
    size_t *offsets;      /* by key: see group_by_key; 0 between calls */
    struct path *spare;   /* room for all paths */
    struct mw_hash key_index;
    MW_VEC(struct branch) pending;
};

static mw_frame_id key_of(struct builder *builder, mw_frame_id id)
{
    if (builder->keys[id])
        return builder->keys[id];
    const struct mw_frame *frame = mw_frame_at(builder->stacks, id);
    uint64_t hash = mw_place_hash(frame);
    struct mw_hash_search search = mw_hash_search(&builder->key_index, hash);
    for (uint32_t other; mw_hash_next(&search, &other);)
        if (mw_same_place(builder->stacks, other, id))
            return builder->keys[id] = other;
    mw_hash_add(&builder->key_index, hash, id);
    return builder->keys[id] = id;
}

/* Groups paths with equal keys by a counting sort. The order of the groups is arbitrary. */
static void group_by_key(const struct builder *builder, struct path *paths, size_t count)
{
    mw_autovec mw_frame_list keys = {0};
    for (size_t i = 0; i < count; i++)
        if (!builder->offsets[paths[i].key]++)
            mw_vec_push(&keys, paths[i].key);
    size_t end = 0;
    mw_vec_each (key, &keys)
        builder->offsets[*key] = end += builder->offsets[*key];
    assert(end == count); /* `offsets` was all zero */
    for (size_t i = count; i--;)
        builder->spare[--builder->offsets[paths[i].key]] = paths[i];
    memcpy(paths, builder->spare, count * sizeof *paths);
    mw_vec_each (key, &keys)
        builder->offsets[*key] = 0;
}

/* Sorts backwards, because pending branches are popped from the end. */
static int in_reverse_order(const void *a, const void *b)
{
    const struct mw_tree_node *one = &((const struct branch *)a)->node;
    const struct mw_tree_node *other = &((const struct branch *)b)->node;
    return mw_compare(!one->folded, !other->folded)
               ?: mw_compare(one->bytes, other->bytes) ?: mw_compare(other->frame, one->frame);
}

/* Queues the branch's children, and returns how many there are. */
static uint32_t split(struct builder *builder, const struct branch *parent)
{
    struct path *const end = parent->paths + parent->count;
    bool forks = false;
    for (struct path *path = parent->paths; path < end; path++) {
        path->key = path->left ? key_of(builder, builder->frames.items[path->next]) : 0;
        forks |= path->key != parent->paths->key;
        if (path->left && --path->left)
            path->next += (size_t)builder->step;
    }
    if (forks)
        group_by_key(builder, parent->paths, parent->count);

    const size_t first = builder->pending.count;
    struct branch folded = {.node.depth = parent->node.depth + 1};
    for (struct path *path = parent->paths; path < end;) {
        struct branch child = {path, .node = {.frame = path->key, .depth = folded.node.depth}};
        for (; path < end && path->key == child.node.frame; path++, child.count++)
            child.node.bytes += path->bytes;
        if (child.node.frame && child.node.bytes >= builder->least_bytes) {
            mw_vec_push(&builder->pending, child);
        } else if (child.node.frame) {
            folded.node.folded++;
            folded.node.bytes += child.node.bytes;
        }
    }
    if (folded.node.folded)
        mw_vec_push(&builder->pending, folded);
    size_t count = builder->pending.count - first;
    if (count > 1)
        qsort(builder->pending.items + first, count, sizeof folded, in_reverse_order);
    return (uint32_t)count;
}

static struct branch gather(const struct mw_blame *blame, const struct mw_domain *domain,
                            const struct mw_tree_options *options, mw_frame_list *frames)
{
    struct branch root = {.paths = mw_zalloc(domain->sites.count, sizeof *root.paths)};
    mw_vec_each (site, &domain->sites) {
        const uint64_t bytes = site->usage.at[options->moment].bytes;
        if (!bytes)
            continue;
        struct path *path = &root.paths[root.count++];
        root.node.bytes += path->bytes = bytes;
        const size_t before = frames->count;
        mw_stack_unfold(blame->stacks, site->stack, frames);
        const size_t count = frames->count - before;
        if (!count)
            continue;
        const mw_frame_id *stack = frames->items + before;
        const size_t first = mw_blame_past_plumbing(blame, stack, count);
        path->left = (uint32_t)mw_blame_without_startup(blame, stack + first, count - first);
        frames->count = before + first + path->left;
        path->next = options->direction == MW_TOWARD_CALLERS ? before + first : frames->count - 1;
    }
    return root;
}

mw_tree mw_tree_build(const struct mw_blame *blame, const struct mw_domain *domain,
                      const struct mw_tree_options *options)
{
    struct builder builder = {
        .stacks = blame->stacks,
        .step = options->direction == MW_TOWARD_CALLERS ? 1 : -1,
        .keys = mw_zalloc(blame->stacks->frames.count, sizeof *builder.keys),
        .offsets = mw_zalloc(blame->stacks->frames.count, sizeof *builder.offsets),
        .spare = mw_zalloc(domain->sites.count, sizeof *builder.spare),
    };
    const struct branch root = gather(blame, domain, options, &builder.frames);
    builder.least_bytes = (uint64_t)((double)root.node.bytes * options->threshold / 100);
    mw_tree tree = {0};
    mw_vec_push(&builder.pending, root);
    while (builder.pending.count) {
        struct branch branch = builder.pending.items[--builder.pending.count];
        if (branch.count)
            branch.node.children = split(&builder, &branch);
        mw_vec_push(&tree, branch.node);
    }
    mw_vec_deinit(&builder.pending);
    mw_hash_deinit(&builder.key_index);
    free(builder.keys);
    free(builder.offsets);
    free(builder.spare);
    mw_vec_deinit(&builder.frames);
    free(root.paths);
    return tree;
}
