#include "probe/core/lock_order.h"

#ifndef NDEBUG

/* The locks that this thread holds, in the order in which it took them. */
static __thread struct {
    unsigned count;
    const uint32_t *locks[8];
    unsigned ranks[8];
} held __attribute__((tls_model("initial-exec")));

void mw_lock_order_check(enum mw_lock_rank rank)
{
    const bool follows_lock_order = !held.count || held.ranks[held.count - 1] < rank;
    mw_assert(follows_lock_order);
}

void mw_lock_order_push(const uint32_t *lock, enum mw_lock_rank rank)
{
    mw_assert(held.count < mw_countof(held.locks));
    held.locks[held.count] = lock;
    held.ranks[held.count++] = rank;
}

void mw_lock_order_pop(const uint32_t *lock)
{
    mw_assert(held.count && held.locks[held.count - 1] == lock);
    held.count--;
}

bool mw_lock_is_held(const uint32_t *lock)
{
    for (unsigned i = 0; i < held.count; i++)
        if (held.locks[i] == lock)
            return true;
    return false;
}

#endif
