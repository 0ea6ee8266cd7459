/* Stops the other threads for the search, and knows which parts of the stacks are dead. */
#pragma once

#include <pthread.h>

#include "arch/arch.h"

struct mw_stopped_thread {
    struct mw_stopped_thread *next;
    uintptr_t handle;
    struct mw_interruption at;
};

/* Fails if a thread stays in the middle of the probe's tables. Resume them in any case. */
MW_MUST_CHECK bool mw_threads_stop(struct mw_stopped_thread *self,
                                   const struct mw_stopped_thread **ret);
void mw_threads_resume(void);

/* Below each stack pointer, and all of a stack that glibc keeps from a thread that has ended. */
void mw_visit_dead_stacks(const struct mw_stopped_thread *threads,
                          void (*visit)(uintptr_t start, size_t size, void *context),
                          void *context);

/* `handle` is 0 if it is not known. `stack_size` is 0 if the program supplied the stack. */
void mw_check_thread_started(pthread_t handle, size_t stack_size);
