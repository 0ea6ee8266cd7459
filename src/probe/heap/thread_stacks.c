#include "probe/heap/thread_stacks.h"

#include "probe/core/lock.h"
#include "probe/core/stacks.h"

static MW_PER_IMAGE struct {
    struct mw_domain domain;
    uint32_t lock;
} stacks;

static bool has_domain(void)
{
    if (!mw_lock(&stacks.lock, MW_LOCK_THREADS))
        return false;
    const bool exists = stacks.domain.ledger || mw_domain_init(&stacks.domain, "thread-stacks");
    mw_unlock(&stacks.lock);
    return exists;
}

/* The stacks are kept in the table of large blocks, under keys that are no valid address. */
static uintptr_t key_of(pthread_t thread)
{
    return ~(uintptr_t)thread;
}

void mw_thread_stacks_add(pthread_t thread, size_t size, struct mw_origin origin)
{
    if (!has_domain())
        return;
    const uint32_t site = mw_site_of_caller(&stacks.domain, origin);
    /* The new thread may already have written over the place of its id. One that has detached
     * itself by now leaves its id behind, until another thread gets the same. */
    const bool is_id = thread && thread % sizeof(void *) == 0;
    if (is_id)
        mw_thread_stacks_finish(thread, mw_large_blocks_put(key_of(thread), size, site), true);
    mw_domain_apply(&stacks.domain, site, mw_allocation(size));
    if (!is_id)
        mw_domain_apply(&stacks.domain, site, mw_release(size));
}

struct mw_block mw_thread_stacks_take(pthread_t thread)
{
    return mw_large_blocks_take(key_of(thread));
}

void mw_thread_stacks_finish(pthread_t thread, struct mw_block stack, bool is_released)
{
    if (stack.found && is_released)
        mw_domain_apply(&stacks.domain, stack.site, mw_release(stack.size));
    else if (stack.found)
        mw_large_blocks_put(key_of(thread), stack.size, stack.site);
}
