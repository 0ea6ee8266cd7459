/* Stops threads briefly with ptrace, to read their registers.
 *
 * A helper thread is the tracer, and detaches by exiting. That releases all threads at once, even
 * those that never stopped, just as if memwhy were killed. Stops are observed with WNOWAIT and
 * never reaped, so a signal that caused one is still delivered. */
#pragma once

#include "arch/tracee.h"

struct mw_pause {
    uint32_t tid;
    void *item; /* the caller's */
    int error;  /* an errno value; ETIMEDOUT if it would not stop, ESRCH if it has ended */
    struct mw_stop stop;
};

/* Calls `visit` for each thread while it is stopped. Returns the length of the longest pause. */
uint64_t mw_pause_threads(struct mw_pause *pauses, size_t count,
                          void (*visit)(const struct mw_pause *pause, void *context),
                          void *context);

/* Calls `run` in a helper thread, and returns once its tracees are released. False if there is no
 * thread to be had. */
MW_MUST_CHECK bool mw_run_tracer(void (*run)(void *), void *context);

/* For a tracer that has interrupted the thread. If it has stopped or ended, this fills in `error`
 * and `stop`. */
bool mw_pause_has_begun(struct mw_pause *pause);
