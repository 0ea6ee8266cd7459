#include "verdict/stall.h"

#include "base/text.h"
#include "verdict/thread_words.h"

/* If its innermost frame has no name and lies in libc or nowhere, the thread may well be waiting.
 */
static bool shows_work(const struct mw_blame *blame, const struct mw_waiter *waiter)
{
    const mw_frame_id id = blame->stacks->nodes.items[waiter->thread->stack].frame;
    const struct mw_frame *frame = mw_frame_at(blame->stacks, id);
    return frame->function || (frame->module && mw_blame_class(blame, id) != MW_CLASS_RUNTIME);
}

struct survey {
    const struct mw_waiter *unexplained; /* its wait for a lock leads to no thread that can go on */
    const struct mw_waiter *timed;       /* it is in a cycle, and its wait has a timeout */
    size_t blind_joins;                  /* joins of an unknown thread, the main thread's aside */
    bool is_alone;                       /* the only process looked at */
    bool can_move;
    bool waits_outside;
    bool has_blanks; /* stacks that show neither work nor a wait */
    bool all_are_stuck;
    bool all_are_stopped;
};

/* It sleeps until another thread acts, and nothing says which. */
static bool awaits_someone(const struct mw_waiter *waiter)
{
    return mw_waker_of(waiter) == MW_BY_ANY_THREAD && !waiter->holder &&
           waiter->thread->sighting.motion != MW_MOVES && !waiter->thread->sighting.time_left;
}

static bool is_explained(const struct mw_waiter *waiter)
{
    const struct mw_waiter *holder = waiter->holder;
    if (!mw_waits_for_lock(waiter) ||
        (waiter->thread->sighting.wait && waiter->thread->sighting.motion == MW_MOVES))
        return true;
    if (holder && waiter->thread->sighting.owner)
        return !awaits_someone(holder);
    return holder &&
           (!holder->wait || mw_waker_of(holder) == MW_BY_EVENT || mw_waits_for_lock(holder));
}

static struct survey survey_of(const struct mw_diagnosis *diagnosis)
{
    const struct mw_threads *threads = diagnosis->process->threads;
    struct survey survey = {.is_alone = diagnosis->evidence->processes.count == 1,
                            .all_are_stuck = threads->complete,
                            .all_are_stopped = true};
    mw_vec_each (waiter, &mw_waiters_of(diagnosis, diagnosis->process)->all) {
        const struct mw_sighting *sighting = &waiter->thread->sighting;
        const bool is_blank =
            !threads->has_sightings && !waiter->wait && !shows_work(&diagnosis->blame, waiter);
        const bool goes_on = sighting->motion == MW_MOVES || sighting->time_left;
        survey.unexplained = survey.unexplained ?: is_explained(waiter) ? NULL : waiter;
        survey.timed = waiter->breaks_cycle ? waiter : survey.timed;
        survey.waits_outside |=
            waiter->wait == MW_WAIT_DEVICE || waiter->wait == MW_WAIT_PEER ||
            (waiter->role == MW_BLOCKED && !mw_waits_for_lock(waiter) && !goes_on);
        survey.blind_joins += waiter->wait == MW_WAIT_JOIN && sighting->wait &&
                              awaits_someone(waiter) &&
                              waiter->thread->tid != diagnosis->process->pid;
        survey.has_blanks |= is_blank;
        survey.can_move |= (!waiter->wait && !is_blank) || mw_waker_of(waiter) == MW_BY_EVENT ||
                           goes_on || sighting->is_shared;
        survey.all_are_stuck &=
            !goes_on && (mw_waits_for_lock(waiter) || waiter->wait == MW_WAIT_JOIN);
        survey.all_are_stopped &= mw_is_stopped(waiter->thread);
    }
    return survey;
}

struct conclusion {
    enum mw_verdict verdict;
    const char *headline;
    const char *advice;
};

static struct conclusion explain_lock(const struct mw_threads *threads, const struct survey *survey)
{
    const struct mw_sighting *sighting = &survey->unexplained->thread->sighting;
    if (!threads->has_sightings && survey->all_are_stuck)
        return (struct conclusion){
            MW_VERDICT_DEADLOCK,
            "Likely deadlock: every thread waits for a lock or for another to end",
            "in gdb, `print` each of these mutexes: memwhy reads their owners and names the "
            "cycle."};
    if (!threads->has_sightings)
        return (struct conclusion){
            MW_VERDICT_UNKNOWN, "A thread waits for a lock; the stacks show no cycle",
            "take the backtraces again to see whether it moves. In gdb, `print MUTEX` shows the "
            "owner's id, and memwhy reads that too."};
    if (survey->timed)
        return (struct conclusion){MW_VERDICT_UNKNOWN,
                                   "Threads wait in a cycle, but one of the waits has a timeout",
                                   "look again. If they come back to this, take these locks in the "
                                   "same order everywhere."};
    if (survey->unexplained->holder)
        return (struct conclusion){
            MW_VERDICT_UNKNOWN,
            "A lock's holder waits to be woken, perhaps by a thread that wants that lock",
            "release the lock before waiting."};
    if (sighting->owner == MW_OWNER_ENDED || sighting->owner == MW_OWNER_IN_PARENT)
        return (struct conclusion){
            MW_VERDICT_UNKNOWN,
            "A thread waits for a lock that seems to have been held at the fork", MW_CURE_FOR_FORK};
    if (sighting->owner)
        return (struct conclusion){
            MW_VERDICT_UNKNOWN, "A thread waits for a lock that is held outside what was looked at",
            "give memwhy the owner's process too."};
    return (struct conclusion){
        MW_VERDICT_UNKNOWN,
        survey->all_are_stuck ? "Every thread is stuck, on locks that record no owner"
                              : "A thread waits for a lock that records no owner",
        "see which of the other threads is inside code that takes this lock."};
}

static struct conclusion conclusion_of(const struct mw_threads *threads,
                                       const struct survey *survey)
{
    const bool has_only_stacks = !threads->has_sightings;
    if (survey->all_are_stopped)
        return (struct conclusion){MW_VERDICT_NO_DEADLOCK,
                                   "The process has been stopped, by a signal or a debugger",
                                   "let it go on with `fg`, `kill -CONT` or the debugger."};
    if (survey->unexplained)
        return explain_lock(threads, survey);
    if (survey->blind_joins > 1)
        return (struct conclusion){
            MW_VERDICT_UNKNOWN,
            "Threads wait for others to end, and Python does not record for which"};
    if (survey->waits_outside && has_only_stacks)
        return (struct conclusion){
            MW_VERDICT_UNKNOWN, "No cycle here: the wait is for something outside the process",
            "take backtraces of every rank or peer, and look for the one that is elsewhere."};
    if (survey->waits_outside)
        return (struct conclusion){
            MW_VERDICT_UNKNOWN,
            "No cycle of locks: the wait is for a file, a device or another rank",
            survey->is_alone ? "see who is at the other end: give memwhy every peer, or their "
                               "launcher with --tree."
                             : "see why the other end does not read, release or answer."};
    if (!threads->complete)
        return (struct conclusion){
            MW_VERDICT_UNKNOWN, has_only_stacks ? "No cycle among the threads that the log shows"
                                                : "No cycle among the threads that could be read"};
    if (survey->has_blanks)
        return (struct conclusion){MW_VERDICT_UNKNOWN,
                                   "Without symbols, the stacks do not show what the threads do"};
    if (!survey->can_move)
        return (struct conclusion){MW_VERDICT_UNKNOWN,
                                   "Every thread waits to be woken, and none is left to do it"};
    return (struct conclusion){MW_VERDICT_NO_DEADLOCK, has_only_stacks
                                                           ? "No thread is stuck behind another"
                                                           : "No threads wait for each other"};
}

static void tell_queue(struct mw_diagnosis *diagnosis)
{
    size_t length;
    const struct mw_waiter *head =
        mw_longest_queue(mw_waiters_of(diagnosis, diagnosis->process), &length);
    if (!head)
        return;
    mw_autobuffer text = {0};
    mw_buffer_printf(
        &text, "Thread %u is at the head of the longest queue, with %s thread%s behind it. It ",
        mw_thread_label(head->thread), mw_count(length), mw_plural(length));
    mw_add_doing(&text, diagnosis, head, true);
    mw_add_whereabouts(&text, diagnosis, head);
    mw_add_finding(diagnosis, "queue",
                   head->wait && head->thread->sighting.motion != MW_MOVES
                       ? "see why that takes so long, or release the lock before it."
                       : NULL,
                   "%s.", text.bytes);
    mw_quote_lines(diagnosis, head);
}

static void tell_progress(struct mw_diagnosis *diagnosis, const struct mw_threads *threads,
                          const char *advice)
{
    size_t counts[MW_MOTION_COUNT] = {0};
    mw_vec_each (thread, &threads->all)
        counts[thread->sighting.motion]++;
    if (counts[MW_MOVES])
        mw_add_finding(diagnosis, "progress", advice,
                       "The program is active: %s of %s thread%s ran or moved on within %s.",
                       mw_count(counts[MW_MOVES]), mw_count(threads->all.count),
                       mw_plural(threads->all.count), mw_time(threads->watch_time));
    else if (counts[MW_WAKES])
        mw_add_finding(
            diagnosis, "no-progress", advice,
            "No progress showed within %s: %s thread%s woke, but went back to the same wait.",
            mw_time(threads->watch_time), mw_count(counts[MW_WAKES]), mw_plural(counts[MW_WAKES]));
    else
        mw_add_finding(diagnosis, "no-progress", advice, "Nothing made progress within %s.",
                       mw_time(threads->watch_time));
}

/* A child that is stuck on a pipe often waits for its parent to read. */
static void tell_parent(struct mw_diagnosis *diagnosis)
{
    mw_vec_each (parent, &diagnosis->evidence->processes) {
        if (parent->pid != diagnosis->process->parent_pid || !parent->threads ||
            mw_is_unread(parent->threads))
            continue;
        mw_autobuffer text = {0};
        mw_buffer_printf(&text, "Its parent, process %u, ", parent->pid);
        mw_add_doing(&text, diagnosis, mw_waiters_of(diagnosis, parent)->main, true);
        mw_add_whereabouts(&text, diagnosis, mw_waiters_of(diagnosis, parent)->main);
        mw_add_finding(diagnosis, "parent", NULL, "%s.", text.bytes);
        mw_quote_lines(diagnosis, mw_waiters_of(diagnosis, parent)->main);
    }
}

const char *mw_tell_stall(struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = diagnosis->process;
    const struct mw_threads *threads = process->threads;
    const struct survey survey = survey_of(diagnosis);
    if (!process->has.ending && process->ending == MW_SIGNALED && !survey.unexplained) {
        mw_conclude(diagnosis, MW_VERDICT_UNKNOWN, "This is a crash (%s), not a hang",
                    strsignal((int)process->end_code));
        return NULL;
    }
    const struct conclusion conclusion = conclusion_of(threads, &survey);
    if (!process->has.ending || process->ending != MW_EXITED) /* else the stall has passed */
        mw_conclude(diagnosis, conclusion.verdict, "%s", conclusion.headline);
    if (threads->has_sightings)
        tell_queue(diagnosis);
    if (threads->is_live && survey.waits_outside)
        tell_parent(diagnosis);
    if (threads->is_live)
        tell_progress(diagnosis, threads, conclusion.advice);
    return conclusion.advice;
}
