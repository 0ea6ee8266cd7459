#include "evidence/tree.h"

#include "evidence/places.h"

/* What is left of one site's stack below the node being built. */
struct path {
    const mw_frame_id *next;
    size_t left;
    uint64_t bytes;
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
    mw_frame_id *keys; /* by frame id: the first frame seen at the same place */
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

static int by_key(const void *a, const void *b)
{
    return mw_compare(((const struct path *)a)->key, ((const struct path *)b)->key);
}

/* The pending branches are a stack, so the one to come first goes last. */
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
        path->key = path->left ? key_of(builder, *path->next) : 0;
        forks |= path->key != parent->paths->key;
        if (path->left && --path->left)
            path->next += builder->step;
    }
    if (forks)
        qsort(parent->paths, parent->count, sizeof *parent->paths, by_key);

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

/* The paths point into `frames`, which the caller frees. */
static struct branch gather(const struct mw_blame *blame, const struct mw_domain *domain,
                            const struct mw_tree_options *options, mw_frame_list *frames)
{
    struct branch root = {.paths = mw_zalloc(domain->sites.count, sizeof *root.paths)};
    mw_vec_each (site, &domain->sites) {
        size_t before = frames->count;
        uint64_t bytes = site->usage.at[options->moment].bytes;
        if (!bytes)
            continue;
        mw_stack_unfold(blame->stacks, site->stack, frames);
        root.paths[root.count++] = (struct path){.left = frames->count - before, .bytes = bytes};
        root.node.bytes += bytes;
    }
    const mw_frame_id *stack = frames->items;
    for (struct path *path = root.paths; path < root.paths + root.count; path++) {
        size_t count = path->left;
        if (!count)
            continue;
        size_t first = mw_blame_past_plumbing(blame, stack, count);
        size_t end = first + mw_blame_without_startup(blame, stack + first, count - first);
        path->next = stack + (options->direction == MW_TOWARD_CALLERS ? first : end - 1);
        path->left = end - first;
        stack += count;
    }
    return root;
}

mw_tree mw_tree_build(const struct mw_blame *blame, const struct mw_domain *domain,
                      const struct mw_tree_options *options)
{
    mw_frame_list frames = {0};
    const struct branch root = gather(blame, domain, options, &frames);
    struct builder builder = {
        .stacks = blame->stacks,
        .step = options->direction == MW_TOWARD_CALLERS ? 1 : -1,
        .least_bytes = (uint64_t)((double)root.node.bytes * options->threshold / 100),
        .keys = mw_zalloc(blame->stacks->frames.count, sizeof *builder.keys),
    };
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
    free(root.paths);
    mw_vec_deinit(&frames);
    return tree;
}
