/* Makes a stopped thread call a function. The call is laid out on its stack as if it were a signal
 * handler's, so that the thread restores itself afterwards whether or not it is still traced. */
#pragma once

#include "arch/tracee.h"
#include "base/buffer.h"

/* All that a call may change in a thread. */
struct mw_thread_state {
    struct mw_stop stop;
    uint64_t signal_mask;
    unsigned vector_note; /* the kind of registers in `vectors` */
    size_t vector_size;
    _Alignas(16) uint8_t vectors[16 << 10];
};

/* A call of function(text, number) that returns into `signal_return`. */
struct mw_remote_call {
    uint64_t function;
    const char *text; /* may be NULL */
    uint64_t number;
    uint64_t signal_return;
};

/* False if the thread cannot make a call now. It may then be in a later stop. */
MW_MUST_CHECK bool mw_ready_for_call(uint32_t tid, struct mw_stop *stop);

MW_MUST_CHECK bool mw_save_vectors(uint32_t tid, struct mw_thread_state *state);

/* `stack_ret` gets the bytes to put at the stack pointer of the registers that are returned. */
struct user_regs_struct mw_prepare_call(const struct mw_thread_state *state,
                                        const struct mw_remote_call *call,
                                        struct mw_buffer *stack_ret);

/* These registers make a thread return at once from the call that `start` began. */
struct user_regs_struct mw_abandoning(struct user_regs_struct start, uint64_t signal_return);

/* For a thread that is entering rt_sigreturn after the call. Leaves it as it was found, so that the
 * kernel decides how its own system call goes on. A sleep keeps its deadline, which a return from a
 * signal would discard. */
void mw_finish_call(uint32_t tid, struct mw_thread_state *state);
