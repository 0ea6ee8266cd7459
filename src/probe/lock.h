/* A spin lock that gives up.
 *
 * A holder can vanish: a signal handler jumps out of a hook, or a collector suspends the thread.
 * Waiting for it would hang the program, so after some seconds a waiter stops the recording and
 * fails. Callers then leave without doing their work.
 *
 * Order: threads, mappings, a register of pieces, pool creation, rules, modules, domain creation,
 * sites, a domain, one site, a region or shard of blocks, the ledger file, private memory.
 * The locks of the drivers' hooks, of failures and of the checker guard tables of their own. */
#pragma once

#include "base/compiler.h"

/* glibc 2.32 and later clear it before a second thread starts. */
extern char __libc_single_threaded __attribute__((weak));

MW_INLINE bool mw_single_threaded(void)
{
    return &__libc_single_threaded && __libc_single_threaded;
}

MW_INLINE MW_MUST_CHECK bool mw_lock_try(uint32_t *lock)
{
    return mw_single_threaded() || !__atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE);
}

bool mw_lock_wait(uint32_t *lock);

MW_INLINE MW_MUST_CHECK bool mw_lock(uint32_t *lock)
{
    return mw_likely(mw_lock_try(lock)) || mw_lock_wait(lock);
}

MW_INLINE void mw_unlock(uint32_t *lock)
{
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE);
}
