#include "sources/process/pause.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "sources/process/task.h"

/* Stopped threads wait at most this long for the rest, and are then released. */
#define LONGEST_PAUSE (10 * MW_MILLISECOND)
#define TIMEOUT MW_SECOND

enum { ARMED = EINPROGRESS };

struct round {
    struct mw_pause *pauses;
    struct mw_pause *end;
    void (*visit)(const struct mw_pause *, void *);
    void *context;
    uint64_t longest_pause;
};

struct tracer {
    void (*run)(void *);
    void *context;
    long tid;
};

static void *start_tracer(void *context)
{
    struct tracer *tracer = context;
    tracer->tid = syscall(SYS_gettid);
    tracer->run(tracer->context);
    return NULL;
}

bool mw_run_tracer(void (*run)(void *), void *context)
{
    struct tracer tracer = {run, context};
    pthread_t helper;
    if (pthread_create(&helper, NULL, start_tracer, &tracer) != 0)
        return false;
    pthread_join(helper, NULL);
    /* The kernel detaches the tracees slightly after pthread_join returns. */
    while (syscall(SYS_tgkill, getpid(), tracer.tid, 0) == 0)
        sched_yield();
    return true;
}

/* A list of allowed calls easily lacks restart_syscall, which only a stop brings about. */
static bool may_forbid_restart_syscall(uint32_t tid)
{
    const uint64_t count = mw_task_filter_count(tid);
    return count == UINT64_MAX || (count && count != mw_task_filter_count((uint32_t)getpid()));
}

bool mw_pause_has_begun(struct mw_pause *pause)
{
    if (mw_tracee_status(pause->tid) == MW_TRACEE_RUNS)
        return false;
    struct mw_stop *stop = &pause->stop;
    pause->error = mw_stop_read(pause->tid, stop) ? 0 : ESRCH;
    if (pause->error || stop->call.number == MW_NO_SYSCALL)
        return true;
    if (stop->result == -EINTR
            ? mw_syscall_kind(&stop->call).if_stopped == MW_STOP_EINTR
            : stop->result == -ERESTART_RESTARTBLOCK && may_forbid_restart_syscall(pause->tid))
        mw_repeat_call(pause->tid, stop);
    return true;
}

/* Visits the thread if it has stopped. Returns true if it has yet to stop. */
static bool poll_thread(struct round *round, struct mw_pause *pause)
{
    if (!mw_pause_has_begun(pause))
        return true;
    if (!pause->error)
        round->visit(pause, round->context);
    return false;
}

static void release_stopped(const struct round *round)
{
    for (const struct mw_pause *pause = round->pauses; pause < round->end; pause++) {
        const int status = pause->error ? MW_TRACEE_ENDED : mw_tracee_status(pause->tid);
        if (status > 0)
            ptrace(PTRACE_DETACH, pause->tid, NULL, mw_signal_of(status));
    }
}

/* A thread that is slow to stop stays traced. If it were let go, its system call could fail with
 * EINTR, and nobody would undo that. */
static void run_round(void *context)
{
    struct round *round = context;
    /* Avoid waiting for a processor while threads are stopped. This works only for root. */
    pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1});
    for (struct mw_pause *pause = round->pauses; pause < round->end; pause++)
        pause->error = ptrace(PTRACE_SEIZE, pause->tid, NULL, NULL) == 0 ? ARMED : errno;
    uint64_t empty_time = mw_now(); /* the last time at which no thread was held */
    const uint64_t deadline = empty_time + TIMEOUT;
    size_t left = 0;
    for (struct mw_pause *pause = round->pauses; pause < round->end; pause++)
        left += pause->error == ARMED && (ptrace(PTRACE_INTERRUPT, pause->tid, NULL, NULL), true);

    for (size_t held = 0; left;) {
        const uint64_t now = mw_now();
        size_t stopped = 0;
        for (struct mw_pause *pause = round->pauses; pause < round->end; pause++)
            stopped += pause->error == ARMED && !poll_thread(round, pause);
        left -= stopped;
        held += stopped;
        if (held)
            round->longest_pause = mw_max(round->longest_pause, mw_now() - empty_time);
        if (!stopped && now > deadline)
            break;
        if (!stopped && held && now - empty_time > LONGEST_PAUSE) {
            release_stopped(round);
            held = 0;
        }
        if (!held)
            empty_time = now;
        if (!stopped)
            mw_sleep(50 * MW_MICROSECOND);
    }
}

uint64_t mw_pause_threads(struct mw_pause *pauses, size_t count,
                          void (*visit)(const struct mw_pause *, void *), void *context)
{
    struct round round = {pauses, pauses + count, visit, context};
    const bool has_run = count && mw_run_tracer(run_round, &round);
    for (size_t i = 0; i < count; i++)
        if (!has_run || pauses[i].error == ARMED)
            pauses[i].error = ETIMEDOUT;
    return round.longest_pause;
}
