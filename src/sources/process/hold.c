#include "sources/process/hold.h"

#include <errno.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "sources/process/pause.h"

/* A thread that takes longer is deep in the kernel, and changes little from there. */
#define LONGEST_WAIT (200 * MW_MILLISECOND)

enum { MOST_LISTINGS = 8, GLANCES = 32 };

struct hold {
    uint32_t pid;
    void (*visit)(const mw_held_threads *, void *);
    void *context;
    mw_held_threads threads;
    mw_ids tids;
    mw_ids late_tids; /* which had not stopped in time */
    int error;
};

static void await_stops(struct hold *hold, struct mw_pause *pauses, size_t count, size_t first)
{
    const uint64_t deadline = mw_now() + LONGEST_WAIT;
    for (size_t at = 0; at < count; at++) {
        struct mw_pause *pause = &pauses[at];
        while (pause->tid && !mw_pause_has_begun(pause) && mw_now() < deadline)
            mw_sleep(20 * MW_MICROSECOND);
        if (pause->error == ETIMEDOUT)
            mw_vec_push(&hold->late_tids, pause->tid);
        if (!pause->tid || pause->error)
            continue;
        hold->threads.items[first + at].registers = mw_registers_of(&pause->stop.raw);
        hold->threads.items[first + at].thread_pointer = pause->stop.thread_pointer;
    }
}

/* /proc does not show the call of a thread that is running in the kernel, but a writer soon waits.
 */
static bool must_be_left_running(struct mw_held_thread *thread)
{
    struct mw_syscall call;
    for (int glance = 0; glance < GLANCES; glance++)
        if (mw_task_read_syscall(thread->task.tid, &call, &thread->registers))
            return mw_would_notice_stop(&call);
    return false;
}

/* Returns whether there were any. */
static bool stop_new_threads(struct hold *hold)
{
    mw_autovec mw_tasks tasks = mw_list_threads(hold->pid);
    mw_autofree struct mw_pause *pauses = mw_zalloc(tasks.count, sizeof *pauses);
    const size_t first = hold->threads.count;
    mw_vec_each (task, &tasks) {
        if (hold->error || mw_ids_have(&hold->tids, task->tid))
            continue;
        mw_vec_push(&hold->tids, task->tid);
        struct mw_held_thread *thread = mw_vec_push(&hold->threads, {*task});
        if (must_be_left_running(thread))
            continue;
        if (ptrace(PTRACE_SEIZE, task->tid, NULL, NULL) == 0 &&
            ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL) == 0) {
            pauses[hold->threads.count - 1 - first] =
                (struct mw_pause){task->tid, .error = ETIMEDOUT};
            continue;
        }
        const int error = errno;
        if (mw_task_read(task->tid, &(struct mw_task){0})) /* and so it has not just ended */
            hold->error = error;
    }
    await_stops(hold, pauses, hold->threads.count - first, first);
    return hold->threads.count > first;
}

static void stop_and_visit(void *context)
{
    struct hold *hold = context;
    /* A thread may start another before it stops. */
    for (int listing = 0; listing < MOST_LISTINGS && stop_new_threads(hold); listing++)
        ;
    if (!hold->error && !hold->threads.count)
        hold->error = ESRCH;
    if (!hold->error)
        hold->visit(&hold->threads, hold->context);
}

static void trace(void *context)
{
    struct hold *hold = context;
    if (!mw_attempt(stop_and_visit, hold))
        hold->error = ENOMEM;
    mw_vec_each (tid, &hold->late_tids) /* to undo what the stop did to its system call */
        mw_pause_has_begun(&(struct mw_pause){*tid});
}

int mw_hold_threads(uint32_t pid, void (*visit)(const mw_held_threads *, void *), void *context)
{
    struct hold hold = {pid, visit, context};
    const int error = mw_run_tracer(trace, &hold) ? hold.error : ENOMEM;
    mw_vec_deinit(&hold.threads);
    mw_vec_deinit(&hold.tids);
    mw_vec_deinit(&hold.late_tids);
    return error;
}
