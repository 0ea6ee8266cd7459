#include "arch/tracee.h"

#include <sys/wait.h>

#include "base/clock.h"

int mw_tracee_status(uint32_t tid)
{
    siginfo_t event = {0};
    if (waitid(P_PID, tid, &event, WSTOPPED | WEXITED | WNOWAIT | WNOHANG | __WALL) != 0)
        return MW_TRACEE_ENDED;
    if (!event.si_pid)
        return MW_TRACEE_RUNS;
    return event.si_code == CLD_TRAPPED ? event.si_status : MW_TRACEE_ENDED;
}

int mw_tracee_await(uint32_t tid, uint64_t timeout)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (const uint64_t deadline = mw_now() + timeout;;) {
        const int status = mw_tracee_status(tid);
        if (status != MW_TRACEE_RUNS || mw_now() >= deadline)
            return status;
        sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = MW_MILLISECOND});
    }
}
