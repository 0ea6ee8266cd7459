/* A lock for short critical sections: one atomic exchange takes it, and a plain store releases it.
 * A waiter spins and then sleeps, since the holder may be in a slow call to a driver. */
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

static inline void mw_spinlock_give_at(mw_spinlock *const *lock)
{
    mw_spinlock_give(*lock);
}

/* Holds the lock until the end of the scope. */
#define MW_LOCK_SCOPE(lock)                                                                        \
    MW_UNUSED __attribute__((cleanup(mw_spinlock_give_at))) mw_spinlock *const held =              \
        (mw_spinlock_take(lock), (lock))
