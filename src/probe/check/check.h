/* What `memwhy check` adds to the probe's life. It has a build of the probe to itself, so that
 * `memwhy run` pays nothing for it. */
#pragma once

#include <pthread.h>

#include "base/compiler.h"

#ifdef MW_CHECKING

#define MW_IS_CHECKING true

/* A fatal signal that found its thread in a hook waits until one is left. */
extern int mw_deferred_signal;
void mw_check_raise_deferred(void);

MW_INLINE void mw_check_left_hook(void)
{
    if (mw_unlikely(mw_peek(mw_deferred_signal)))
        mw_check_raise_deferred();
}

/* Called once, while there is one thread. */
void mw_check_resolve(void);

MW_MUST_CHECK bool mw_check_reset(void);
void mw_check_claim_signals(void);
void mw_check_mapped(uintptr_t start, size_t size, uintptr_t caller);
void mw_check_protected(uintptr_t start);
void mw_check_thread_started(const pthread_t *place, size_t stack_size);

/* Searches for leaks. The program's own frames begin this many beyond the probe's. */
void mw_check_exit(unsigned libc_frames);

/* Looks for the stray writes that an exec of this program would hide. `path` may be NULL. */
void mw_check_before_exec(const char *path);

#else

#define MW_IS_CHECKING false
#define mw_check_left_hook() ((void)0)
#define mw_check_resolve() ((void)0)
#define mw_check_reset() true
#define mw_check_claim_signals() ((void)0)
#define mw_check_mapped(start, size, caller) ((void)0)
#define mw_check_thread_started(place, stack_size) ((void)0)
#define mw_check_protected(start) ((void)0)
#define mw_check_before_exec(path) ((void)0)
#define mw_check_exit(libc_frames) ((void)0)

#endif
