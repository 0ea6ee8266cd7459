/* What each thread waits for, judged from its stack and from what the kernel shows. */
#pragma once

#include "analysis/blame.h"
#include "catalog/waits.h"
#include "model/evidence.h"

enum mw_thread_role {
    MW_IN_CYCLE,
    MW_VICTIM, /* waits behind a cycle, or for a lock that nobody is left to release */
    MW_BLOCKED,
    MW_BUSY,
    MW_IDLE,
    MW_THREAD_ROLE_COUNT,
};

/* A thread as a node of the wait graph. */
struct mw_waiter {
    const struct mw_thread *thread;
    const struct mw_process *process;
    mw_frame_list frames; /* its stack, innermost first */
    enum mw_wait wait;
    mw_frame_id caller;  /* the innermost frame that is not part of the waiting, or 0 */
    size_t caller_depth; /* its position in `frames` */
    const char *lock_name;

    /* Set by holders.c and wait_graph.c. */
    struct mw_waiter *holder; /* the thread that it waits for, which may be in another process */
    bool holder_is_inferred;
    enum mw_thread_role role;
    bool is_stranded;  /* nobody is left to release its lock */
    bool breaks_cycle; /* when its wait times out */
    size_t walk;       /* the first walk of find_cycles to reach it */
};

/* The threads of one process, in the evidence's order. */
struct mw_waiters {
    MW_VEC(struct mw_waiter) all;
    const struct mw_waiter *main;
    MW_VEC(const struct mw_waiter *) cycles; /* one member each; follow `holder` for the rest */
};

/* Fills in the fields up to `lock_name`. The caller deinits `frames`. */
struct mw_waiter mw_waiter_of(const struct mw_blame *blame, const struct mw_process *process,
                              const struct mw_thread *thread);

/* Sets `holder` from the owners that a log prints, or by inference. */
void mw_find_holders(const struct mw_blame *blame, const struct mw_threads *threads,
                     struct mw_waiters *waiters);

/* The position of the first frame from `from` on whose name, without libc's prefixes, matches.
 * The count of frames if there is none. */
size_t mw_waiter_find(const struct mw_blame *blame, const struct mw_waiter *waiter, size_t from,
                      const char *const *patterns);

static inline bool mw_waiter_has(const struct mw_blame *blame, const struct mw_waiter *waiter,
                                 size_t from, const char *const *patterns)
{
    return mw_waiter_find(blame, waiter, from, patterns) < waiter->frames.count;
}

static inline enum mw_waker mw_waker_of(const struct mw_waiter *waiter)
{
    return mw_wait_kinds[waiter->wait].waker;
}

static inline bool mw_waits_for_lock(const struct mw_waiter *waiter)
{
    return mw_waker_of(waiter) == MW_BY_HOLDER;
}
