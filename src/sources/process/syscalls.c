#include "sources/process/syscalls.h"

#include <errno.h>
#include <sched.h>

/* Older headers lack these. */
enum { IO_URING_ENTER = 426, EPOLL_PWAIT2 = 441, FUTEX_WAITV = 449 };

/* Where these do not exist, they take numbers that Linux has left unused. */
enum {
    PAUSE = MW_OLD_SYSCALL(pause, 390),
    VFORK = MW_OLD_SYSCALL(vfork, 391),
    POLL = MW_OLD_SYSCALL(poll, 392),
    SELECT = MW_OLD_SYSCALL(select, 393),
    EPOLL_WAIT = MW_OLD_SYSCALL(epoll_wait, 394),
};

bool mw_is_pause(const struct mw_syscall *call)
{
    return call->number == PAUSE ||
           (call->number == SYS_ppoll && !call->arguments[1] && !call->arguments[2]);
}

struct mw_syscall_kind mw_syscall_kind(const struct mw_syscall *call)
{
    static const struct mw_syscall_kind kinds[] = {
        [SYS_futex] = {MW_WAIT_FUTEX, false, MW_STOP_HIDDEN},
        [FUTEX_WAITV] = {MW_WAIT_FUTEX, false, MW_STOP_HIDDEN},
        [SYS_restart_syscall] = {MW_WAIT_SLEEP, false, MW_STOP_HIDDEN},
        [SYS_nanosleep] = {MW_WAIT_SLEEP, false, MW_STOP_HIDDEN},
        [SYS_clock_nanosleep] = {MW_WAIT_SLEEP, false, MW_STOP_HIDDEN},
        [PAUSE] = {MW_WAIT_SLEEP, false, MW_STOP_HIDDEN},
        [SYS_rt_sigsuspend] = {MW_WAIT_SLEEP, false, MW_STOP_HIDDEN},
        [SYS_rt_sigtimedwait] = {MW_WAIT_SLEEP, false, MW_STOP_EINTR},
        [SYS_wait4] = {MW_WAIT_CHILD, false, MW_STOP_HIDDEN},
        [SYS_waitid] = {MW_WAIT_CHILD, false, MW_STOP_HIDDEN},
        [VFORK] = {MW_WAIT_CHILD},
        [SYS_flock] = {MW_WAIT_FILE_LOCK, true, MW_STOP_HIDDEN},
        [SYS_fcntl] = {MW_WAIT_FILE_LOCK, true, MW_STOP_HIDDEN},
        [SYS_semop] = {MW_WAIT_SEMAPHORE, false, MW_STOP_EINTR},
        [SYS_semtimedop] = {MW_WAIT_SEMAPHORE, false, MW_STOP_EINTR},
        [POLL] = {MW_WAIT_INPUT, false, MW_STOP_HIDDEN, MW_POLL_SET, 2, true},
        [SYS_ppoll] = {MW_WAIT_INPUT, false, MW_STOP_HIDDEN, MW_POLL_SET, 2},
        [SELECT] = {MW_WAIT_INPUT, false, MW_STOP_HIDDEN, MW_SELECT_SET, 4},
        [SYS_pselect6] = {MW_WAIT_INPUT, false, MW_STOP_HIDDEN, MW_SELECT_SET, 4},
        [SYS_msgrcv] = {MW_WAIT_INPUT, false, MW_STOP_HIDDEN},
        [SYS_mq_timedreceive] = {MW_WAIT_INPUT, true, MW_STOP_HIDDEN},
        [EPOLL_WAIT] = {MW_WAIT_INPUT, false, MW_STOP_EINTR, MW_EPOLL_SET, 3, true},
        [SYS_epoll_pwait] = {MW_WAIT_INPUT, false, MW_STOP_EINTR, MW_EPOLL_SET, 3, true},
        [EPOLL_PWAIT2] = {MW_WAIT_INPUT, false, MW_STOP_EINTR, MW_EPOLL_SET, 3},
        [SYS_io_getevents] = {MW_WAIT_INPUT, false, MW_STOP_EINTR},
        [IO_URING_ENTER] = {MW_WAIT_INPUT, false, MW_STOP_EINTR},
        [SYS_read] = {MW_WAIT_INPUT, true, MW_STOP_EINTR},
        [SYS_readv] = {MW_WAIT_INPUT, true, MW_STOP_EINTR},
        [SYS_recvfrom] = {MW_WAIT_INPUT, true, MW_STOP_EINTR},
        [SYS_recvmsg] = {MW_WAIT_INPUT, true, MW_STOP_EINTR},
        [SYS_recvmmsg] = {MW_WAIT_INPUT, true, MW_STOP_EINTR},
        [SYS_accept] = {MW_WAIT_INPUT, true, MW_STOP_EINTR},
        [SYS_accept4] = {MW_WAIT_INPUT, true, MW_STOP_EINTR},
        [SYS_connect] = {MW_WAIT_INPUT, true},
        [SYS_write] = {MW_WAIT_OUTPUT, true, MW_STOP_EINTR},
        [SYS_writev] = {MW_WAIT_OUTPUT, true, MW_STOP_EINTR},
        [SYS_sendto] = {MW_WAIT_OUTPUT, true, MW_STOP_EINTR},
        [SYS_sendmsg] = {MW_WAIT_OUTPUT, true, MW_STOP_EINTR},
        [SYS_sendmmsg] = {MW_WAIT_OUTPUT, true, MW_STOP_EINTR},
        [SYS_msgsnd] = {MW_WAIT_OUTPUT, false, MW_STOP_HIDDEN},
        [SYS_mq_timedsend] = {MW_WAIT_OUTPUT, true, MW_STOP_HIDDEN},
        [SYS_ioctl] = {MW_WAIT_KERNEL, true},
        [SYS_pread64] = {MW_WAIT_KERNEL, true},
        [SYS_pwrite64] = {MW_WAIT_KERNEL, true},
        [SYS_fsync] = {MW_WAIT_KERNEL, true},
        [SYS_fdatasync] = {MW_WAIT_KERNEL, true},
    };
    const bool is_vfork = call->number == SYS_clone && call->arguments[0] & CLONE_VFORK;
    const long number = mw_is_pause(call) ? PAUSE : is_vfork ? VFORK : call->number;
    if (number < 0)
        return (struct mw_syscall_kind){MW_WAIT_NONE};
    return (size_t)number < mw_countof(kinds) && kinds[number].wait
               ? kinds[number]
               : (struct mw_syscall_kind){MW_WAIT_KERNEL};
}

struct mw_syscall mw_blocking_call(const struct mw_stop *stop)
{
    struct mw_syscall call = stop->call;
    /* A wait for the GIL times out every 5 ms, and then starts again. */
    if (!mw_is_interrupted(stop) && stop->result != -EINTR && stop->result != -ETIMEDOUT)
        call.number = MW_NO_SYSCALL;
    return call;
}

bool mw_was_cut_short(const struct mw_stop *stop)
{
    return (stop->call.number == SYS_write || stop->call.number == SYS_sendto) &&
           (uint64_t)stop->result < stop->call.arguments[2];
}
