#include "probe/core/stacks.h"

#include "probe/core/abridge.h"
#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/core/thread.h"
#include "probe/python/stack.h"

enum { FIRST_CHILD_SLOTS = 1024 };

struct mw_index mw_site_index;

/* The tree of stacks, which only a new stack touches. */
static struct {
    uint32_t lock;
    struct mw_table nodes;
    /* Node ids, hashed by caller and frame. Most nodes come straight after their caller, and are
     * found there instead. */
    uint32_t *children;
    uint32_t child_count;
    uint32_t child_mask;
    /* The stack added last, outermost first: the next one mostly starts in the same way. */
    uint32_t last_depth;
    struct step {
        uint32_t frame;
        uint32_t node;
    } last[MW_MAX_MIXED_DEPTH];
    uint32_t merged[MW_MAX_MIXED_DEPTH]; /* the stack being added, innermost first */
} tree;

static const struct mw_ledger_node *node_at(uint32_t id)
{
    return mw_table_at(&tree.nodes, id, sizeof(struct mw_ledger_node));
}

static uint32_t home_slot(struct mw_ledger_node node, uint32_t mask)
{
    return (uint32_t)mw_mix((uint64_t)node.caller << 32 | node.frame) & mask;
}

static bool resize_children(uint32_t slots)
{
    uint32_t *children = mw_memory_take(slots * sizeof *children);
    if (!children)
        return false;
    for (uint32_t id = 1; id < tree.nodes.count; id++) {
        if (node_at(id)->caller == id - 1)
            continue;
        uint32_t at = home_slot(*node_at(id), slots - 1);
        while (children[at])
            at = (at + 1) & (slots - 1);
        children[at] = id;
    }
    mw_memory_give_back(tree.children, ((size_t)tree.child_mask + 1) * sizeof *children);
    tree.children = children;
    tree.child_mask = slots - 1;
    return true;
}

static bool is_node(uint32_t id, struct mw_ledger_node node)
{
    return node_at(id)->caller == node.caller && node_at(id)->frame == node.frame;
}

/* Returns 0 if there is no room. */
static uint32_t intern_node(struct mw_ledger_node node)
{
    const uint32_t next = node.caller + 1;
    if (next == tree.nodes.count)
        return mw_table_append(&tree.nodes, MW_SECTION_NODES, &node, sizeof node) ? next : 0;
    if (is_node(next, node))
        return next;
    if (tree.child_count > tree.child_mask / 2 && !resize_children(2 * (tree.child_mask + 1)))
        return 0;
    uint32_t at = home_slot(node, tree.child_mask);
    for (; tree.children[at]; at = (at + 1) & tree.child_mask)
        if (is_node(tree.children[at], node))
            return tree.children[at];
    if (mw_table_append(&tree.nodes, MW_SECTION_NODES, &node, sizeof node)) {
        tree.children[at] = tree.nodes.count - 1;
        tree.child_count++;
    }
    return tree.children[at];
}

/* The stack that the walker has just walked, and what is kept of it. */
struct walked_stack {
    const struct mw_walker *walker;
    const struct mw_abridged_stack *abridged; /* NULL if all of it is */
};

/* Fills `tree.merged`, and returns the count of frames. */
static uint32_t merge(struct walked_stack stack)
{
    return stack.abridged ? mw_abridged_frames(stack.walker, stack.abridged, tree.merged)
                          : mw_python_stack_merge(stack.walker, tree.merged);
}

static uint32_t intern_stack(struct walked_stack stack)
{
    const uint32_t count = merge(stack);
    uint32_t depth = 0;
    while (depth < mw_min(count, tree.last_depth) &&
           tree.last[depth].frame == tree.merged[count - 1 - depth])
        depth++;
    uint32_t node = depth ? tree.last[depth - 1].node : 0;
    for (; depth < count; depth++) {
        uint32_t frame = tree.merged[count - 1 - depth];
        if (!(node = intern_node((struct mw_ledger_node){node, frame})))
            break;
        tree.last[depth] = (struct step){frame, node};
    }
    tree.last_depth = depth;
    return node;
}

/* The worker's frames, inside the asker's stack from its innermost frame of the user's on. */
static uint32_t intern_for_asker(struct walked_stack stack, uint32_t askers_site)
{
    uint32_t node = 0;
    for (int is_python = true; !node && is_python >= false; is_python--)
        for (node = mw_life_at(askers_site)->node;
             node && !mw_is_users_frame(node_at(node)->frame, is_python);)
            node = node_at(node)->caller;
    node = intern_node((struct mw_ledger_node){node, MW_FRAME_BEHALF});
    for (uint32_t at = merge(stack); node && at-- > 0;)
        node = intern_node((struct mw_ledger_node){node, tree.merged[at]});
    return node;
}

/* `askers_site` is 0 for the thread's own stack. */
static union mw_known_stack add_site(const struct mw_domain *domain, struct walked_stack stack,
                                     uint64_t key, uint32_t askers_site)
{
    const union mw_known_stack unnamed = {.site_plus_one = domain->unnamed_site + 1};
    if (!mw_lock(&tree.lock, MW_LOCK_STACKS))
        return unnamed;
    union mw_known_stack known = {mw_index_get(&mw_site_index, key)};
    const uint32_t node = known.value   ? 0
                          : askers_site ? intern_for_asker(stack, askers_site)
                                        : intern_stack(stack);
    uint32_t site;
    if (node && mw_site_create(node, domain->id, &site)) {
        known.site_plus_one = site + 1;
        known.role = askers_site ? (struct mw_stack_role){0} : mw_role_of(stack.walker);
        (void)!mw_index_put(&mw_site_index, key, known.value); /* failure stops the recording */
    }
    mw_unlock(&tree.lock);
    return known.value ? known : unnamed;
}

/* Without a walker that holds the stack, this gives 0 for a site that is still to be added. */
static uint32_t find_site_plus_one(const struct mw_domain *domain, struct mw_walker *walker,
                                   uint64_t key, size_t size)
{
    union mw_known_stack known = {mw_index_get(&mw_site_index, key)};
    struct walked_stack stack = {walker};
    struct mw_abridged_stack abridged;
    if (!known.value && walker && mw_abridge(walker, size, &abridged)) {
        stack.abridged = &abridged;
        key = mw_site_key(abridged.hash, domain->salt);
        known.value = mw_index_get(&mw_site_index, key);
    }
    if (!known.value && walker)
        known = add_site(domain, stack, key, 0);
    if (known.role.library && !known.role.is_worker)
        mw_note_asker(known.role, known.site_plus_one - 1);
    const struct mw_asker asker =
        known.role.is_worker ? mw_latest_asker(known.role) : (struct mw_asker){0};
    if (!asker.site)
        return known.site_plus_one;
    key = mw_site_key(key, mw_mix(asker.users_hash + 1U));
    known.value = mw_index_get(&mw_site_index, key);
    return (known.value || !walker ? known : add_site(domain, stack, key, asker.site))
        .site_plus_one;
}

static MW_NOINLINE uint32_t walk_to_site(const struct mw_domain *domain, struct mw_origin origin,
                                         size_t size)
{
    struct mw_walker *walker = mw_local.walker ?: mw_thread_borrow_walker();
    if (!walker)
        return domain->unnamed_site;
    const uint64_t native_hash = mw_walk(walker, origin); /* which may discover the interpreter */
    walker->is_stale = false;
    uint64_t key = mw_site_key(native_hash + mw_python_stack_hash(walker), domain->salt);
    const uint32_t site = find_site_plus_one(domain, walker, key, size) - 1;
    walker->is_stale = true; /* this may be a mapping inside an allocation call */
    if (walker != mw_local.walker)
        mw_thread_return_walker(walker);
    return site;
}

uint32_t mw_site_of_caller(const struct mw_domain *domain, struct mw_origin origin)
{
    return mw_site_in_phase(domain, walk_to_site(domain, origin, SIZE_MAX));
}

MW_NOINLINE uint32_t mw_site_for_key(const struct mw_domain *domain, struct mw_origin origin,
                                     uint64_t key, size_t size)
{
    struct mw_walker *walker = key && !mw_local.walker->is_stale ? mw_local.walker : NULL;
    const uint32_t found = key ? find_site_plus_one(domain, walker, key, size) : 0;
    return found ? found - 1 : walk_to_site(domain, origin, size);
}

bool mw_stacks_reset(void)
{
    tree.nodes = (struct mw_table){0};
    tree.children = NULL;
    tree.lock = tree.last_depth = tree.child_count = 0;
    const struct mw_ledger_node root = {0};
    return mw_index_init(&mw_site_index, 256) &&
           mw_table_append(&tree.nodes, MW_SECTION_NODES, &root, sizeof root) &&
           resize_children(FIRST_CHILD_SLOTS) &&
           intern_node((struct mw_ledger_node){.frame = MW_FRAME_UNNAMED}) == MW_UNNAMED_NODE;
}
