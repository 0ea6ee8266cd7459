/* The user's command as a child process. It gets the descriptors, signal mask and dispositions
 * that memwhy was started with, and the signals that are sent to memwhy. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/error.h"

struct mw_child {
    pid_t pid;
    int channel; /* the ledgers' folder goes down, and exec's failure comes back */
    sigset_t awaited;
    sigset_t original_mask;
    pthread_mutex_t wait_lock;
    bool has_ended;
    int status; /* as from waitpid */
};

/* Forks a child that waits for mw_child_start, so that its pid can go into the recording's name.
 * Without `with_probe` it is given everything but the preload. */
MW_MUST_CHECK struct mw_error *mw_child_init(struct mw_child *child, const char *path,
                                             char *const *argv, const char *probe, bool with_probe);

/* Returns 0, or the errno of a failed exec. With NULL for `ledgers` the child leaves instead.
 * It allocates nothing, so the caller can change its answer to running out of memory in time. */
int mw_child_start(struct mw_child *child, const char *ledgers);

/* Passes signals on until the child ends or `timeout` nanoseconds are over. Any thread may. */
MW_MUST_CHECK bool mw_child_wait(struct mw_child *child, uint64_t timeout);

/* Once the child has ended: from now on Ctrl-C stops memwhy itself. */
void mw_child_allow_interrupt(const struct mw_child *child);

/* Ends this process as the wait status says the child ended. */
__attribute__((noreturn)) void mw_end_like(int status);
