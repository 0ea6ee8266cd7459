/* The registers and the system call of a thread that ptrace has stopped, or of one in a core. */
#pragma once

#include <sys/ptrace.h>
#include <sys/user.h>

#include "arch/arch.h"

enum { MW_NO_SYSCALL = -1 };

/* Kernel-internal error numbers for a system call that will be restarted. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

struct mw_syscall {
    long number;
    uint64_t arguments[6];
};

struct mw_stop {
    struct user_regs_struct raw;
    uint64_t thread_pointer;
    struct mw_syscall call; /* that it is entering or leaving, or MW_NO_SYSCALL */
    long result;            /* of that, as the kernel has it */
};

/* Whether the stop has interrupted a system call that the kernel would restart. */
static inline bool mw_is_interrupted(const struct mw_stop *stop)
{
    return stop->call.number >= 0 && stop->result <= -ERESTARTSYS &&
           stop->result >= -ERESTART_RESTARTBLOCK;
}

struct mw_registers mw_registers_of(const struct user_regs_struct *raw);

MW_MUST_CHECK bool mw_stop_read(uint32_t tid, struct mw_stop *ret);
bool mw_write_registers(uint32_t tid, const struct user_regs_struct *raw);

/* `code` is the eight bytes around the PC, and `tls` the first word of the note NT_ARM_TLS. */
struct mw_stop mw_stop_in_core(const struct user_regs_struct *raw, uint64_t code, uint64_t tls);

/* For a call that has failed with EINTR, or that would go on through restart_syscall. Has the
 * kernel make it anew, unless a signal's handler runs first. The thread may then be in a later
 * stop. */
void mw_repeat_call(uint32_t tid, struct mw_stop *stop);

/* What waitid says of a thread. Any other value is a signal that is about to be delivered, or a
 * stop of the whole process. */
enum {
    MW_TRACEE_ENDED = -2,
    MW_TRACEE_RUNS = -1,
    MW_TRACEE_AT_SYSCALL = SIGTRAP | 0x80,
    MW_TRACEE_INTERRUPTED = PTRACE_EVENT_STOP << 8 | SIGTRAP
};

/* The stop is not reaped, so that a signal which caused it is delivered even if memwhy dies. */
int mw_tracee_status(uint32_t tid);

/* Waits while that is MW_TRACEE_RUNS. It takes the process's SIGCHLD. */
int mw_tracee_await(uint32_t tid, uint64_t timeout);

/* The signal to pass on when the thread is resumed, or 0. */
static inline long mw_signal_of(int status)
{
    return status > 0 && status < NSIG ? status : 0;
}
