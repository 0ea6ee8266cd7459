/* A thread's call shows only in the instructions around its PC; see replay.h. If the kernel will
 * restart it, the PC is back at the call. If it has ended, x0 has the result in place of the first
 * argument. */
#include "arch/tracee.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "arch/aarch64/encoding.h"
#include "arch/aarch64/replay.h"

struct mw_registers mw_registers_of(const struct user_regs_struct *raw)
{
    struct mw_registers registers = {.values = {[MW_SP] = raw->sp, [MW_PC] = raw->pc},
                                     .known = MW_BIT(MW_REGISTER_COUNT) - 1};
    memcpy(registers.values, raw->regs, sizeof raw->regs);
    return registers;
}

static struct mw_syscall call_in(const struct user_regs_struct *raw)
{
    struct mw_syscall call = {(long)raw->regs[MW_SYSCALL_REGISTER]};
    memcpy(call.arguments, raw->regs, sizeof call.arguments);
    return call;
}

static bool may_keep_deadline(const struct mw_syscall *call)
{
    return call->number == SYS_nanosleep || call->number == SYS_clock_nanosleep ||
           (call->number == SYS_futex && call->arguments[3]);
}

/* A thread that is just about to make a call counts as one that was interrupted in it. */
struct mw_stop mw_stop_in_core(const struct user_regs_struct *raw, uint64_t code, uint64_t tls)
{
    struct mw_stop stop = {*raw, tls, call_in(raw), (long)raw->regs[0]};
    if (code >> 32 == MW_SUPERVISOR_CALL)
        stop.result = may_keep_deadline(&stop.call) ? -ERESTART_RESTARTBLOCK : -ERESTARTSYS;
    else if ((uint32_t)code == MW_SUPERVISOR_CALL)
        stop.call.arguments[0] = 0;
    else
        stop.call.number = MW_NO_SYSCALL;
    return stop;
}

/* The kernel still has the first argument. From Linux 5.3 on it shows that for a stop which seccomp
 * has caused, so the stop is labelled as one for a moment. */
static bool find_first_argument(uint32_t tid, uint64_t *ret)
{
    enum { GET_SYSCALL_INFO = 0x420e, AT_SECCOMP = 3 };
    struct {
        uint8_t kind;
        uint64_t pc, sp, number, first_argument;
    } call = {0};
    siginfo_t cause;
    const siginfo_t label = {.si_signo = SIGTRAP, .si_code = PTRACE_EVENT_SECCOMP << 8 | SIGTRAP};
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &cause) != 0 ||
        ptrace(PTRACE_SETSIGINFO, tid, NULL, &label) != 0)
        return false;
    ptrace((enum __ptrace_request)GET_SYSCALL_INFO, tid, sizeof call, &call);
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &cause);
    *ret = call.first_argument;
    return call.kind == AT_SECCOMP;
}

/* After a handler has returned, the registers are again those of the call that it interrupted. Its
 * frame, which holds a copy of them, then still lies below the stack pointer. */
static bool has_left_handler(uint32_t tid, const struct user_regs_struct *raw)
{
    char below[2 * sizeof(ucontext_t)];
    const ssize_t size =
        process_vm_readv((pid_t)tid, &(struct iovec){below, sizeof below}, 1,
                         &(struct iovec){(void *)(raw->sp - sizeof below), sizeof below}, 1, 0);
    return size > 0 && memmem(below, (size_t)size, raw, offsetof(struct user_regs_struct, pstate));
}

bool mw_stop_read(uint32_t tid, struct mw_stop *ret)
{
    struct user_regs_struct raw = {0};
    uint64_t thread_pointer = 0;
    if (!mw_read_note(tid, NT_PRSTATUS, &raw, sizeof raw))
        return false;
    mw_read_note(tid, NT_ARM_TLS, &thread_pointer, sizeof thread_pointer);
    const long code = ptrace(PTRACE_PEEKTEXT, tid, raw.pc - INSTRUCTION_SIZE, NULL);
    *ret = mw_stop_in_core(&raw, (uint64_t)code, thread_pointer);
    if (ret->call.number == MW_NO_SYSCALL || (uint64_t)ret->result != raw.regs[0] ||
        ret->result >= 0)
        return true;
    const bool is_whole = find_first_argument(tid, &ret->call.arguments[0]);
    if (ret->result == -EINTR && ret->call.number != SYS_rt_sigreturn &&
        (!is_whole || has_left_handler(tid, &raw)))
        ret->call.number = MW_NO_SYSCALL; /* it must not be repeated */
    return true;
}

bool mw_write_registers(uint32_t tid, const struct user_regs_struct *raw)
{
    return mw_write_note(tid, NT_PRSTATUS, raw, sizeof *raw);
}

/* A stop makes these fail only on a socket. On anything else a handler has done it, and may have
 * left another descriptor in the first argument. */
static bool is_transfer_without_socket(uint32_t tid, const struct mw_syscall *call)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%u/fd/%u", tid, (unsigned)call->arguments[0]);
    return (call->number == SYS_read || call->number == SYS_readv || call->number == SYS_write ||
            call->number == SYS_writev) &&
           (stat(path, &status) != 0 || !S_ISSOCK(status.st_mode));
}

void mw_repeat_call(uint32_t tid, struct mw_stop *stop)
{
    const struct mw_stop before = *stop;
    if (before.result == -EINTR) {
        if (is_transfer_without_socket(tid, &stop->call))
            return;
        stop->raw.pc -= INSTRUCTION_SIZE;
        stop->raw.regs[0] = stop->call.arguments[0];
        mw_write_registers(tid, &stop->raw);
    }
    if (!mw_replay(tid, true, stop) || before.result != -EINTR)
        return;
    /* A handler on a stack of its own goes unnoticed, and leaves a wrong first argument. */
    if (stop->result == -EBADF || stop->result == -EINVAL || stop->result == -EFAULT ||
        stop->result == -ENOTSOCK) {
        *stop = before;
        mw_write_registers(tid, &stop->raw);
    }
}
