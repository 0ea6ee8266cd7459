/* Stops threads for a moment, to take their registers.
 *
 * A helper thread does the tracing, and lets them go by ending. That frees them all at once, also
 * those that never stopped, and it is just what happens if memwhy is killed. A stop is looked at
 * but never collected, so a signal that caused one is still delivered. */
#pragma once

#include "sources/process/arch.h"

struct mw_pause {
    uint32_t tid;
    void *item; /* the caller's */
    int error;  /* an errno value; ETIMEDOUT if it would not stop, ESRCH if it has ended */
    struct user_regs_struct registers;
};

/* Calls `visit` for each thread while it is stopped. Returns the longest time that any was. */
uint64_t mw_pause_threads(struct mw_pause *pauses, size_t count,
                          void (*visit)(const struct mw_pause *pause, void *context),
                          void *context);
