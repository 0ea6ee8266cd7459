/* Stops all threads of a process together, so that its memory stands still. See pause.h for how
 * they are traced and released. */
#pragma once

#include "sources/process/task.h"

struct mw_held_thread {
    struct mw_task task;
    struct mw_registers registers; /* only SP and PC, or none, if it was left running */
    uint64_t thread_pointer;       /* 0 if it was left running */
};

typedef MW_VEC(struct mw_held_thread) mw_held_threads;

/* Calls `visit` in a helper thread while the threads are stopped. A thread that would notice a stop
 * is left in its system call. Returns 0, or the errno value for which `visit` was not called. */
MW_MUST_CHECK int mw_hold_threads(uint32_t pid,
                                  void (*visit)(const mw_held_threads *threads, void *context),
                                  void *context);
