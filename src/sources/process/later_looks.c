/* Threads are read one by one while they run, so a single look can show a cycle that never existed.
 * A wait counts only if every look finds it unchanged, with the same owner. If a member of a cycle
 * also slept from one look to the next, it kept its locks, and two looks prove it. */
#include <assert.h>

#include "base/clock.h"
#include "sources/process/live.h"
#include "sources/process/pause.h"

enum { TRIES = 3, LONGEST_CYCLE = 64 };

/* The time limit for one look. On a busy machine, a woken thread may wait long for a processor. */
#define TIMEOUT (40 * MW_MILLISECOND)

/* Likewise for a thread that memwhy's own pause has taken out of a wait for a lock. */
#define TIME_TO_RETURN (200 * MW_MILLISECOND)

enum observation { ON_A_PROCESSOR, IN_ANOTHER_WAIT, IN_THE_SAME_WAIT };

static bool has_same_owner(struct mw_live *live, const struct mw_live_thread *thread)
{
    mw_target_refresh(&live->target);
    const struct mw_ownership owner = mw_blocker_owner(&thread->blocker, &live->python);
    return owner.tid == thread->owner.tid && owner.handovers == thread->owner.handovers;
}

static enum observation find_thread(struct mw_live *live, const struct mw_live_thread *thread,
                                    uint64_t deadline)
{
    const struct mw_capture *capture = &thread->capture;
    struct mw_syscall syscall;
    struct mw_registers registers;
    /* A signal may have woken it for a moment. */
    for (int tries = 1; !mw_task_read_syscall(thread->task.tid, &syscall, &registers); tries++) {
        const bool may_return =
            thread->was_paused &&
            (thread->blocker.lock || thread->blocker.wait == MW_WAIT_FILE_LOCK) &&
            mw_now() < deadline + TIME_TO_RETURN;
        if (!thread->owner.tid ? !may_return
                               : tries >= TRIES && (thread->owner_slept || mw_now() > deadline ||
                                                    !has_same_owner(live, thread)))
            return ON_A_PROCESSOR;
        mw_sleep(200 * MW_MICROSECOND);
    }
    if (thread->blocker.wait == MW_WAIT_GIL &&
        mw_python_gil_around(&live->python, syscall.arguments[0]) == thread->blocker.lock)
        return IN_THE_SAME_WAIT;
    return registers.values[MW_SP] == capture->registers.values[MW_SP] &&
                   (syscall.number == MW_NO_SYSCALL ||
                    syscall.arguments[0] == capture->syscall.arguments[0])
               ? IN_THE_SAME_WAIT
               : IN_ANOTHER_WAIT;
}

static void look_at(struct mw_live *live, struct mw_live_thread *thread, uint64_t deadline)
{
    /* A thread that waits for the GIL wakes every 5 ms. That is no progress unless it gets it. */
    const bool wants_gil = thread->blocker.owner_form == MW_OWNER_OF_GIL && thread->owner.tid;
    const enum observation observation = find_thread(live, thread, deadline);
    thread->is_awake = observation == ON_A_PROCESSOR && !wants_gil && thread->owner.tid &&
                       !thread->blocker.time_left;
    const bool is_same = (observation == IN_THE_SAME_WAIT || thread->is_awake ||
                          (observation == ON_A_PROCESSOR && wants_gil)) &&
                         has_same_owner(live, thread);
    thread->is_confirmed |= observation == IN_THE_SAME_WAIT;
    const uint64_t switches = thread->task.switches;
    thread->has_ended = !mw_task_read(thread->task.tid, &thread->task);
    thread->slept_through =
        is_same && thread->task.switches == switches && thread->task.state != 'R';
    if (!is_same || thread->has_ended)
        thread->motion = MW_MOVES;
    else if (!thread->slept_through && !thread->was_paused && !wants_gil)
        thread->motion = MW_WAKES;
    thread->was_paused = false;
}

static const struct mw_live_thread *thread_by_own_tid(const struct mw_live *live, uint32_t own_tid)
{
    struct mw_hash_search search = mw_hash_search(&live->thread_index, mw_mix(own_tid));
    for (uint32_t id; mw_hash_next(&search, &id);)
        if (live->threads.items[id].capture.own_tid == own_tid &&
            !live->threads.items[id].has_ended)
            return &live->threads.items[id];
    return NULL;
}

/* A holder that was found among Python's frames counts only while the waiter sleeps. */
static const struct mw_live_thread *holder_of(const struct mw_live *live,
                                              const struct mw_live_thread *thread)
{
    const mw_wait_parties *parties = &live->seen->all.items[thread - live->threads.items].parties;
    if (thread->owner.tid)
        return thread_by_own_tid(live, thread->owner.tid);
    return parties->count == 1 && parties->items->basis >= MW_TAKEN && thread->motion == MW_STILL &&
                   live->task.own_tid == live->task.tid
               ? thread_by_own_tid(live, parties->items->tid)
               : NULL;
}

static bool is_in_cycle(const struct mw_live *live, const struct mw_live_thread *first)
{
    const struct mw_live_thread *at = first;
    for (int i = 0; i < LONGEST_CYCLE && at && at->is_confirmed && at->motion != MW_MOVES &&
                    !at->blocker.time_left;
         i++)
        if ((at = holder_of(live, at)) == first)
            return true;
    return false;
}

/* A thread found running counts as still waiting only if its lock's owner has slept ever since the
 * thread was last seen in the wait. */
static void judge_awake_thread(const struct mw_live *live, struct mw_live_thread *thread)
{
    const struct mw_live_thread *owner = thread_by_own_tid(live, thread->owner.tid);
    const bool owner_is_still = owner && owner->slept_through;
    thread->owner_slept = owner_is_still && (thread->owner_slept || !thread->is_awake);
    if (thread->is_awake && !owner_is_still)
        thread->motion = MW_MOVES;
    else if (thread->is_awake)
        thread->is_confirmed = thread->owner_slept;
}

static void sample(const struct mw_pause *pause, void *context)
{
    struct mw_live *live = context;
    struct mw_live_thread *thread = pause->item;
    thread->capture.registers = mw_registers_of(&pause->stop.raw);
    mw_capture_copy(&thread->capture, &live->python);
    mw_capture_unwind(&thread->capture, &live->target);
    mw_spin_sample(&thread->spin, &thread->capture, &live->python);
}

static void sample_spinners(struct mw_live *live)
{
    mw_autovec MW_VEC(struct mw_pause) pauses = {0};
    mw_vec_each (thread, &live->threads)
        if (thread->spins && !thread->spin.has_returned && live->may_pause)
            mw_vec_push(&pauses, {thread->task.tid, thread});
    const uint64_t pause_time = mw_pause_threads(pauses.items, pauses.count, sample, live);
    live->seen->pause_time = mw_max(live->seen->pause_time, pause_time);
}

/* Whether every thread sleeps until another of them wakes it, so that nothing can change. */
static bool is_wholly_asleep(const struct mw_live *live)
{
    mw_vec_each (thread, &live->threads)
        if (!thread->slept_through || thread->motion != MW_STILL || !thread->blocker.lock ||
            thread->blocker.is_shared || thread->blocker.time_left)
            return false;
    return !live->seen->handles_signals;
}

bool mw_live_look_again(struct mw_live *live)
{
    const uint64_t deadline = mw_now() + TIMEOUT;
    mw_vec_each (thread, &live->threads)
        if (thread->motion != MW_MOVES && !thread->spins)
            look_at(live, thread, deadline);
    mw_vec_each (thread, &live->threads)
        if (thread->motion != MW_MOVES)
            judge_awake_thread(live, thread);
    sample_spinners(live);
    /* A paused thread's sleep is known to have begun only after the others were read. */
    const bool is_too_early = live->was_paused;
    live->was_paused = false;
    mw_vec_each (thread, &live->threads)
        if (!is_too_early && thread->slept_through && is_in_cycle(live, thread))
            return true;
    return !is_too_early && is_wholly_asleep(live);
}

/* Lists the threads again to translate `own_tid` to our pid namespace. Returns 0 if not found. */
static uint32_t find_newcomer(struct mw_live *live, uint32_t own_tid)
{
    if (!live->newcomers.count)
        live->newcomers = mw_list_threads(live->task.pid);
    mw_vec_each (task, &live->newcomers)
        if (task->own_tid == own_tid)
            return task->tid;
    return 0;
}

static void record_owner(struct mw_live *live, const struct mw_live_thread *thread,
                         struct mw_sighting *sighting)
{
    const uint32_t own_tid = thread->owner.tid;
    const struct mw_live_thread *known = thread_by_own_tid(live, own_tid);
    sighting->owner = MW_OWNER_ALIVE;
    if ((sighting->owner_tid = known ? known->task.tid : find_newcomer(live, own_tid)))
        return;
    const bool has_our_ids = live->task.own_tid == live->task.tid;
    struct mw_task owner;
    const bool is_alive = has_our_ids && mw_task_read(own_tid, &owner);
    sighting->owner_tid = has_our_ids && own_tid != MW_ENDED_THREAD ? own_tid : 0;
    /* An owner that ended since the last look may have released the lock first, so check again. */
    if (!has_same_owner(live, thread))
        sighting->motion = MW_MOVES;
    if (is_alive && owner.pid == live->task.pid) /* listings can miss threads while others exit */
        return;
    if (sighting->motion == MW_MOVES || (thread->blocker.is_shared && !has_our_ids))
        sighting->owner = MW_OWNER_UNKNOWN;
    else if (!is_alive || !thread->blocker.is_shared)
        sighting->owner =
            is_alive && owner.pid == live->task.parent_pid ? MW_OWNER_IN_PARENT : MW_OWNER_ENDED;
}

static bool has_new_threads(const struct mw_live *live)
{
    mw_autofree char *folder = mw_format("/proc/%u/task", live->task.pid);
    mw_autovec mw_ids tids = mw_list_numbers(folder);
    size_t known = 0;
    mw_vec_each (thread, &live->threads)
        known += !thread->has_ended;
    return tids.count > known + (live->task.tid != live->task.pid); /* an ended main is listed */
}

/* A rank that spins does its own sending. One that sleeps has threads that do, and may have others
 * that write a log. */
static bool is_exchanging(const struct mw_live *live, const struct mw_live_thread *thread,
                          uint64_t io_bytes)
{
    enum { BUSY_SHARE = 5 };
    if (thread->spins)
        return io_bytes > 4 * MW_KIB;
    return io_bytes > MW_MIB || mw_processor_time_of(live->task.pid) - live->processor_time >
                                    live->seen->watch_time / BUSY_SHARE;
}

void mw_live_conclude(struct mw_live *live)
{
    struct mw_threads *threads = live->seen;
    assert(threads->all.count == live->threads.count);
    const uint64_t io_bytes = mw_task_io_bytes(live->task.tid) - live->io_bytes;
    threads->has_newcomers |= has_new_threads(live);
    mw_target_refresh(&live->target);
    if (threads->tasks.count)
        mw_read_tasks(&live->scene);
    size_t count = 0;
    for (size_t i = 0; i < live->threads.count; i++) {
        const struct mw_live_thread *thread = &live->threads.items[i];
        struct mw_thread *seen = &threads->all.items[i];
        seen->sighting.motion = thread->is_confirmed ? thread->motion : MW_MOVES;
        if (io_bytes && thread->motion == MW_WAKES && !thread->blocker.lock)
            seen->sighting.motion = MW_MOVES;
        if (thread->spins)
            seen->sighting.motion = mw_spin_motion(&thread->spin, &live->target);
        if (seen->sighting.wait == MW_WAIT_PEER && is_exchanging(live, thread, io_bytes))
            seen->sighting.motion = mw_max(seen->sighting.motion, MW_WAKES);
        if (thread->owner.tid)
            record_owner(live, thread, &seen->sighting);
        if (seen->stack || !thread->has_ended || i == 0)
            threads->all.items[count++] = *seen;
        else
            mw_vec_deinit(&seen->parties);
    }
    threads->all.count = count;
    threads->complete = true;
}
