/* A forked child gets a ledger at its first allocation call. One that makes none can still grow, by
 * writing to its parent's pages. This notices that, so that the run is not called clean. */
#pragma once

#include "base/alloc.h"

struct mw_idle_fork {
    int pid;
    uint64_t first_bytes; /* of its own, when it was first seen */
    uint64_t grown_bytes;
};

typedef MW_VEC(struct mw_idle_fork) mw_idle_forks;

/* Brings the list up to date with the children of `pid`. Returns the one that has grown most, or
 * NULL. `has_ledger` is asked about each child. */
const struct mw_idle_fork *mw_idle_forks_update(mw_idle_forks *forks, int pid,
                                                bool (*has_ledger)(int pid, const void *context),
                                                const void *context);
