#include "pool/lock.h"

#include "arch/arch.h"
#include "base/clock.h"

enum { SPINS = 2000 };

void mw_spinlock_wait(mw_spinlock *lock)
{
    for (uint64_t tries = 0; mw_peek(*lock) || !mw_spinlock_try(lock); tries++) {
        if (tries < SPINS)
            mw_cpu_relax();
        else
            mw_sleep(mw_min((tries - SPINS + 1) * 10 * MW_MICROSECOND, MW_MILLISECOND));
    }
}
