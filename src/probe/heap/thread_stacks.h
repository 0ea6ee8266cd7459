/* The stacks of joinable threads, as the domain `thread-stacks`. glibc keeps such a stack, even
 * after its thread has ended, until someone joins or detaches the thread. */
#pragma once

#include <pthread.h>

#include "arch/arch.h"
#include "probe/heap/large_blocks.h"

/* `thread` is 0 for one that is detached: it counts as a call, but holds nothing. */
void mw_thread_stacks_add(pthread_t thread, size_t size, struct mw_origin origin);

/* A thread's id may be reused as soon as it is joined. So its stack is taken out before the call,
 * and afterwards either subtracted or put back. */
struct mw_block mw_thread_stacks_take(pthread_t thread);
void mw_thread_stacks_finish(pthread_t thread, struct mw_block stack, bool is_released);
