/* The first look takes the stacks. Blocked threads are read via /proc; running ones are paused. */
#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "sources/process/live.h"
#include "sources/process/pause.h"
#include "sources/process/waits/descriptors.h"

/* A thread that polls or waits for the GIL runs briefly now and then, so reading is retried. */
enum { TRIES = 3 };

#define LONGEST_WAIT (32 * MW_MILLISECOND)

static bool has_registers(const struct mw_live_thread *thread)
{
    return thread->capture.registers.known;
}

/* Whether the thread has slept since its status was last read. Its registers cannot tell: it may
 * have run, and come back to the same call. */
static bool has_slept_through(struct mw_live_thread *thread)
{
    struct mw_syscall syscall;
    struct mw_registers registers;
    struct mw_task task;
    if (!mw_task_read_syscall(thread->task.tid, &syscall, &registers) ||
        !mw_task_read(thread->task.tid, &task))
        return false;
    const uint64_t switches = thread->task.switches;
    thread->task = task;
    return task.switches == switches;
}

static void read_in_place(struct mw_live *live, struct mw_live_thread *thread)
{
    struct mw_capture *capture = &thread->capture;
    /* The first try counts from the listing of the threads, which may be long ago. */
    for (int tries = 0; tries < 2 && mw_task_read_syscall(thread->task.tid, &capture->syscall,
                                                          &capture->registers);
         tries++) {
        mw_capture_copy(capture, &live->python);
        if (has_slept_through(thread))
            return;
    }
    capture->registers.known = 0;
    capture->syscall.number = MW_NO_SYSCALL;
}

static void read_paused(const struct mw_pause *pause, void *context)
{
    const struct mw_live *live = context;
    struct mw_live_thread *thread = pause->item;
    thread->was_paused = true;
    thread->capture.registers = mw_registers_of(&pause->stop.raw);
    thread->capture.syscall = mw_blocking_call(&pause->stop);
    mw_capture_copy(&thread->capture, &live->python);
}

static bool needs_pause(const struct mw_live_thread *thread, bool seeks_holder)
{
    const struct mw_capture *capture = &thread->capture;
    return !has_registers(thread) ||
           ((capture->native.is_unsure || thread->blocker.needs_registers || seeks_holder) &&
            thread->task.state == 'S' &&
            mw_syscall_kind(&capture->syscall).if_stopped == MW_STOP_HIDDEN);
}

static void examine(struct mw_live *live, struct mw_live_thread *thread)
{
    mw_capture_unwind(&thread->capture, &live->target);
    mw_target_refresh(&live->target);
    thread->blocker = mw_blocker_of(&thread->capture, &live->python);
    thread->owner = mw_blocker_owner(&thread->blocker, &live->python);
}

static void note_pause_error(struct mw_live *live, struct mw_live_thread *thread, int error)
{
    if (error == ESRCH || !mw_task_read(thread->task.tid, &thread->task))
        thread->has_ended = true;
    if (thread->has_ended || has_registers(thread))
        return;
    mw_autofree char *cause = error == ETIMEDOUT
                                  ? mw_format("it is busy in the kernel")
                                  : mw_explain_refusal(&thread->task, error, MW_HANG_ALTERNATIVE);
    mw_evidence_gap(
        live->target.evidence, "unstopped", NULL,
        "A running thread of process %u could not be stopped, and lacks its native stack: %s.",
        live->task.pid, cause);
}

typedef MW_VEC(struct mw_pause) pause_list;

/* Leaves in `pauses` the threads that were caught while they linked or unlinked a Python frame. */
static void pause_and_examine(struct mw_live *live, pause_list *pauses)
{
    const uint64_t pause_time = mw_pause_threads(pauses->items, pauses->count, read_paused, live);
    live->seen->pause_time = mw_max(live->seen->pause_time, pause_time);
    size_t left = 0;
    mw_vec_each (pause, pauses) {
        struct mw_live_thread *thread = pause->item;
        if (pause->error) {
            note_pause_error(live, thread, pause->error);
            continue;
        }
        examine(live, thread);
        if (thread->capture.syscall.number == MW_NO_SYSCALL && thread->task.state != 'T' &&
            mw_capture_lacks_python_frames(&thread->capture, &live->python))
            pauses->items[left++] = (struct mw_pause){thread->task.tid, thread};
    }
    pauses->count = left;
}

static void pause_where_needed(struct mw_live *live)
{
    /* Any thread may hold a lock that records no owner, with its guard in a register. */
    bool seeks_holder = false;
    mw_vec_each (thread, &live->threads)
        seeks_holder |= thread->blocker.is_ownerless && thread->blocker.wait != MW_WAIT_SEMAPHORE;
    mw_autovec pause_list pauses = {0};
    mw_vec_each (thread, &live->threads)
        if (needs_pause(thread, seeks_holder))
            mw_vec_push(&pauses, {thread->task.tid, thread});
    live->was_paused = pauses.count;
    pause_and_examine(live, &pauses);
    /* The waits double, since on a busy machine a thread may not run again at once. */
    for (uint64_t wait = MW_MILLISECOND / 4; pauses.count && wait <= LONGEST_WAIT; wait *= 2) {
        mw_sleep(wait);
        pause_and_examine(live, &pauses);
    }
}

/* The file that the thread is blocked on, or else the kernel function that it sleeps in. */
static const char *object_of(const struct mw_live *live, const struct mw_live_thread *thread)
{
    struct mw_stacks *stacks = &live->target.evidence->stacks;
    const struct mw_syscall *call = &thread->capture.syscall;
    if (mw_syscall_kind(call).takes_descriptor) {
        mw_autofree char *target =
            mw_descriptor_target(thread->task.tid, (uint32_t)call->arguments[0]);
        return mw_intern(stacks, target);
    }
    if (thread->blocker.wait != MW_WAIT_KERNEL)
        return NULL;
    mw_autobuffer name = mw_task_file(thread->task.tid, "wchan");
    return mw_equal(name.bytes, "0") ? NULL : mw_intern(stacks, name.bytes);
}

static void read_waits(struct mw_live *live)
{
    mw_scene_read(&live->scene);
    for (size_t i = 0; i < live->threads.count; i++) {
        struct mw_live_thread *thread = &live->threads.items[i];
        thread->owner =
            thread->owner.tid ? thread->owner : mw_blocker_owner(&thread->blocker, &live->python);
        thread->spins = live->seen->all.items[i].sighting.wait == MW_WAIT_PEER &&
                        thread->blocker.wait != MW_WAIT_FUTEX;
        thread->spin.mail = thread->spins ? mw_hash_mail(&live->target) : 0;
    }
}

void mw_live_capture(struct mw_live *live, const struct mw_inspection *inspection)
{
    for (size_t tries = 0, missing = 1; tries < TRIES && missing; tries++) {
        missing = 0;
        mw_vec_each (thread, &live->threads) {
            if (has_registers(thread))
                continue;
            read_in_place(live, thread);
            if (has_registers(thread))
                examine(live, thread);
            missing += !has_registers(thread);
        }
        if (missing)
            mw_sleep(100 * MW_MICROSECOND);
    }
    if (live->may_pause)
        pause_where_needed(live);

    struct mw_thread *seen = live->seen->all.items;
    mw_vec_each (thread, &live->threads) {
        if (!has_registers(thread)) /* Python frames need no registers */
            mw_python_walk(&live->python, thread->task.own_tid, &thread->capture.python);
        else if (thread->task.state == 'D' &&
                 (!thread->blocker.wait || thread->blocker.wait == MW_WAIT_INPUT))
            thread->blocker.wait = MW_WAIT_KERNEL;
        seen->stack =
            mw_capture_resolve(&thread->capture, &live->python, inspection->with_interpreter);
        mw_blocker_describe(&thread->blocker, &live->target, seen);
        seen->sighting.object = object_of(live, thread);
        mw_scene_add(&live->scene, seen++, &thread->capture, &thread->blocker);
    }
    read_waits(live);
    /* A pause adds context switches. If the thread sleeps again already, count from here. Its state
     * says so before the last switch is counted, but its call can be read only afterwards. */
    mw_vec_each (thread, &live->threads)
        if (thread->was_paused &&
            mw_task_read_syscall(thread->task.tid, &(struct mw_syscall){0},
                                 &(struct mw_registers){0}) &&
            mw_task_read(thread->task.tid, &thread->task))
            thread->was_paused = thread->task.state != 'S';
}
