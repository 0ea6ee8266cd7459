/* What each thread waits for, and who holds it, as far as the stacks show. */
#pragma once

#include "analysis/blame.h"
#include "model/evidence.h"

/* A thread with its stack unfolded. */
struct mw_waiter {
    struct mw_thread *thread;
    mw_frame_list frames;
    size_t caller; /* the position of `thread->caller`; the count of frames if there is none */
};

/* Sets the thread's wait and caller. Deinit the frames afterwards. */
struct mw_waiter mw_find_wait(const struct mw_blame *blame, struct mw_thread *thread);

/* The same again, once that has been done. */
struct mw_waiter mw_waiter_of(const struct mw_blame *blame, const struct mw_thread *thread);

/* The position of the first frame from `from` on whose name, without libc's underscores, matches.
 * The count of frames if there is none. */
size_t mw_waiter_find(const struct mw_blame *blame, const struct mw_waiter *waiter, size_t from,
                      const char *const *patterns);

extern const char *const mw_malloc_functions[];

/* Sets the threads' holders. */
void mw_find_holders(const struct mw_blame *blame, const struct mw_threads *threads,
                     struct mw_waiter *waiters);
