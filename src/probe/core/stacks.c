#include "probe/core/stacks.h"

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

static uint32_t intern_stack(const struct mw_walker *walker)
{
    const uint32_t count = mw_python_stack_merge(walker, tree.merged);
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

static uint32_t add_site(const struct mw_domain *domain, const struct mw_walker *walker,
                         uint64_t key)
{
    uint32_t site = domain->unnamed_site;
    if (!mw_lock(&tree.lock, MW_LOCK_STACKS))
        return site;
    uint64_t known = mw_index_get(&mw_site_index, key);
    uint32_t node = known ? 0 : intern_stack(walker);
    if (known)
        site = (uint32_t)known - 1;
    else if (node && mw_site_create(node, domain->id, &site))
        (void)!mw_index_put(&mw_site_index, key, site + 1); /* failure has stopped the recording */
    mw_unlock(&tree.lock);
    return site;
}

MW_NOINLINE uint32_t mw_site_of_caller(const struct mw_domain *domain,
                                       const struct mw_origin *origin)
{
    struct mw_walker *walker = mw_local.walker ?: mw_thread_borrow_walker();
    if (!walker)
        return domain->unnamed_site;
    const uint64_t native_hash = mw_walk(walker, origin); /* which may discover the interpreter */
    walker->is_stale = false;
    uint64_t key = mw_site_key(native_hash + mw_python_stack_hash(walker), domain->salt);
    uint64_t known = mw_index_get(&mw_site_index, key);
    uint32_t site = known ? (uint32_t)known - 1 : add_site(domain, walker, key);
    walker->is_stale = true; /* this may be a mapping inside an allocation call */
    if (walker != mw_local.walker)
        mw_thread_return_walker(walker);
    return site;
}

MW_NOINLINE uint32_t mw_site_for_key(const struct mw_domain *domain, const struct mw_origin *origin,
                                     uint64_t key)
{
    return key && !mw_local.walker->is_stale ? add_site(domain, mw_local.walker, key)
                                             : mw_site_of_caller(domain, origin);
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
