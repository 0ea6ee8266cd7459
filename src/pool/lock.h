/* A lock for short work: one atomic exchange to take it, and a plain store to give it back. A
 * waiter spins and then sleeps, since the holder may be inside a driver. */
#pragma once

#include "base/compiler.h"

typedef uint32_t mw_spinlock;

MW_INLINE bool mw_spinlock_try(mw_spinlock *lock)
{
    return !__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE);
}

void mw_spinlock_wait(mw_spinlock *lock);

MW_INLINE void mw_spinlock_take(mw_spinlock *lock)
{
    if (mw_unlikely(!mw_spinlock_try(lock)))
        mw_spinlock_wait(lock);
}

MW_INLINE void mw_spinlock_give(mw_spinlock *lock)
{
    mw_publish(*lock, 0);
}
