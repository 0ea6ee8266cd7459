#include "arch/aarch64/replay.h"

#include <sys/uio.h>

#include "base/clock.h"

#define LONGEST_STEP (10 * MW_SECOND)

bool mw_read_note(uint32_t tid, unsigned note, void *ret, size_t size)
{
    return ptrace(PTRACE_GETREGSET, tid, (uintptr_t)note, &(struct iovec){ret, size}) == 0;
}

bool mw_write_note(uint32_t tid, unsigned note, const void *bytes, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tid, (uintptr_t)note, &(struct iovec){(void *)bytes, size}) ==
           0;
}

/* It polls, since another thread of memwhy may be waiting for SIGCHLD. */
static int resume(enum __ptrace_request how, uint32_t tid, long signal)
{
    if (ptrace(how, tid, NULL, signal) != 0)
        return MW_TRACEE_ENDED;
    const uint64_t start = mw_now();
    int status;
    while ((status = mw_tracee_status(tid)) == MW_TRACEE_RUNS && mw_now() - start < LONGEST_STEP)
        mw_sleep(mw_min((mw_now() - start) / 4, MW_MILLISECOND));
    return status;
}

/* A signal that comes first must interrupt the call, and not run its handler before it. The kernel
 * puts it back in the queue if it is blocked as the thread resumes. */
static bool enter_call(uint32_t tid)
{
    uint64_t mask;
    bool has_blocked = false;
    int status = mw_tracee_status(tid);
    if (ptrace(PTRACE_SETOPTIONS, tid, NULL, (long)PTRACE_O_TRACESYSGOOD) != 0)
        return false;
    while (status > 0 && status != MW_TRACEE_AT_SYSCALL) {
        if (mw_signal_of(status) && !has_blocked)
            has_blocked = ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) == 0 &&
                          ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &(uint64_t){UINT64_MAX}) == 0;
        status = resume(PTRACE_SYSCALL, tid, mw_signal_of(status));
    }
    if (has_blocked)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
    return status == MW_TRACEE_AT_SYSCALL;
}

/* From the entry of a call to its exit. The pending stop ends any wait. */
static bool pass_call(uint32_t tid)
{
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 &&
           resume(PTRACE_SYSCALL, tid, 0) == MW_TRACEE_AT_SYSCALL;
}

static bool leave_call(uint32_t tid)
{
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0 && resume(PTRACE_CONT, tid, 0) > 0;
}

static bool set_call(uint32_t tid, long number)
{
    return mw_write_note(tid, NT_ARM_SYSTEM_CALL, &(int){(int)number}, sizeof(int));
}

bool mw_replace_call(uint32_t tid, long number)
{
    return set_call(tid, number) && pass_call(tid) && leave_call(tid);
}

bool mw_replay(uint32_t tid, bool is_anew, struct mw_stop *stop)
{
    const struct mw_syscall call = stop->call;
    struct user_regs_struct raw;
    if (!enter_call(tid) || (is_anew && !set_call(tid, call.number)) || !pass_call(tid) ||
        !mw_read_note(tid, NT_PRSTATUS, &raw, sizeof raw))
        return false;
    long result = (long)raw.regs[0];
    if (result == -EINTR || (is_anew && result == -ERESTART_RESTARTBLOCK))
        result = -ERESTARTNOHAND;
    raw.regs[0] = (uint64_t)result;
    raw.regs[MW_SYSCALL_REGISTER] = (uint64_t)call.number;
    stop->result = result;
    return mw_write_note(tid, NT_PRSTATUS, &raw, sizeof raw) && leave_call(tid) &&
           mw_read_note(tid, NT_PRSTATUS, &stop->raw, sizeof stop->raw);
}
