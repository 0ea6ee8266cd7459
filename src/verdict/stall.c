/* There is no cycle. So what are the threads waiting for, and can they go on? */
#include "base/text.h"
#include "verdict/thread_words.h"

/* Without a name or a library for its innermost frame, a thread may as well be waiting. */
static bool shows_work(const struct mw_blame *blame, const struct mw_thread *thread)
{
    const mw_frame_id id = blame->stacks->nodes.items[thread->stack].frame;
    const struct mw_frame *frame = mw_frame_at(blame->stacks, id);
    return frame->function || (frame->module && mw_blame_class(blame, id) != MW_CLASS_RUNTIME);
}

struct survey {
    const struct mw_thread *unexplained; /* its wait for a lock leads to no thread that can go on */
    const struct mw_thread *timed;       /* in a cycle */
    size_t blind_joins;                  /* by other threads than the main one */
    bool is_alone;                       /* the only process looked at */
    bool can_move;
    bool waits_outside;
    bool has_blanks;
    bool all_are_stuck;
    bool all_are_stopped;
};

/* It sleeps until another thread acts, and nothing says which. */
static bool awaits_someone(const struct mw_thread *thread)
{
    return thread->wait >= MW_WAIT_JOIN && thread->wait < MW_WAIT_CHILD && !thread->holder &&
           thread->sighting.motion != MW_MOVES && !thread->sighting.time_left;
}

static bool is_explained(const struct mw_thread *thread)
{
    const struct mw_thread *holder = thread->holder;
    if (!mw_waits_for_lock(thread) ||
        (thread->sighting.wait && thread->sighting.motion == MW_MOVES))
        return true;
    if (holder && thread->sighting.owner)
        return !awaits_someone(holder);
    return holder && (!holder->wait || holder->wait >= MW_WAIT_CHILD || mw_waits_for_lock(holder));
}

static struct survey survey_of(const struct mw_diagnosis *diagnosis)
{
    const struct mw_threads *threads = diagnosis->process->threads;
    struct survey survey = {.is_alone = diagnosis->evidence->processes.count == 1,
                            .all_are_stuck = threads->complete,
                            .all_are_stopped = true};
    mw_vec_each (thread, &threads->all) {
        const struct mw_sighting *sighting = &thread->sighting;
        const bool is_blank = threads->source == MW_FROM_LOG && !thread->wait &&
                              !shows_work(&diagnosis->blame, thread);
        const bool goes_on = sighting->motion == MW_MOVES || sighting->time_left;
        survey.unexplained = survey.unexplained ?: is_explained(thread) ? NULL : thread;
        survey.timed = thread->breaks_cycle ? thread : survey.timed;
        survey.waits_outside |=
            thread->wait == MW_WAIT_DEVICE || thread->wait == MW_WAIT_PEER ||
            (thread->role == MW_BLOCKED && !mw_waits_for_lock(thread) && !goes_on);
        survey.blind_joins += thread->wait == MW_WAIT_JOIN && sighting->wait &&
                              awaits_someone(thread) && thread->tid != diagnosis->process->pid;
        survey.has_blanks |= is_blank;
        survey.can_move |= (!thread->wait && !is_blank) || thread->wait >= MW_WAIT_CHILD ||
                           goes_on || sighting->is_shared;
        survey.all_are_stuck &=
            !goes_on && (mw_waits_for_lock(thread) || thread->wait == MW_WAIT_JOIN);
        survey.all_are_stopped &= mw_is_stopped(thread);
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
    const struct mw_sighting *sighting = &survey->unexplained->sighting;
    if (threads->source == MW_FROM_LOG && survey->all_are_stuck)
        return (struct conclusion){
            MW_VERDICT_DEADLOCK,
            "Likely deadlock: every thread waits for a lock or for another to end",
            "in gdb, `print` each of these mutexes: memwhy reads their owners and names the "
            "cycle."};
    if (threads->source == MW_FROM_LOG)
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
    if (sighting->owner >= MW_OWNER_ENDED)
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
    const bool is_log = threads->source == MW_FROM_LOG;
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
    if (survey->waits_outside && is_log)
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
        return (struct conclusion){MW_VERDICT_UNKNOWN,
                                   is_log ? "No cycle among the threads that the log shows"
                                          : "No cycle among the threads that could be read"};
    if (survey->has_blanks)
        return (struct conclusion){MW_VERDICT_UNKNOWN,
                                   "Without symbols, the stacks do not show what the threads do"};
    if (!survey->can_move)
        return (struct conclusion){MW_VERDICT_UNKNOWN,
                                   "Every thread waits to be woken, and none is left to do it"};
    return (struct conclusion){MW_VERDICT_NO_DEADLOCK, is_log ? "No thread is stuck behind another"
                                                              : "No threads wait for each other"};
}

/* Afterwards each thread's mark is the number that wait for a lock behind it. */
static const struct mw_thread *head_of_longest_queue(const struct mw_threads *threads)
{
    enum { LONGEST_CHAIN = 1000 };
    mw_vec_each (thread, &threads->all)
        thread->mark = 0;
    const struct mw_thread *longest = NULL;
    mw_vec_each (thread, &threads->all) {
        struct mw_thread *head = mw_waits_for_lock(thread) ? thread->holder : NULL;
        for (int i = 0; i < LONGEST_CHAIN && head && head->holder; i++)
            head = head->holder;
        if (head && head->process == thread->process &&
            ++head->mark > (longest && longest != head ? longest->mark : 0))
            longest = head;
    }
    return longest;
}

static void tell_queue(struct mw_diagnosis *diagnosis, const struct mw_thread *head)
{
    mw_autobuffer text = {0};
    mw_buffer_printf(
        &text, "Thread %u is at the head of the longest queue, with %s thread%s behind it. It ",
        mw_thread_label(head), mw_count(head->mark), mw_plural(head->mark));
    mw_add_doing(&text, diagnosis, head, true);
    mw_add_whereabouts(&text, diagnosis, head);
    mw_add_finding(diagnosis, "queue",
                   head->wait && head->sighting.motion != MW_MOVES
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

/* It may be what should be reading. */
static void tell_parent(struct mw_diagnosis *diagnosis)
{
    mw_vec_each (parent, &diagnosis->evidence->processes) {
        if (parent->pid != diagnosis->process->parent_pid || !parent->threads ||
            mw_is_unread(parent->threads))
            continue;
        mw_autobuffer text = {0};
        mw_buffer_printf(&text, "Its parent, process %u, ", parent->pid);
        mw_add_doing(&text, diagnosis, mw_main_thread(parent), true);
        mw_add_whereabouts(&text, diagnosis, mw_main_thread(parent));
        mw_add_finding(diagnosis, "parent", NULL, "%s.", text.bytes);
        mw_quote_lines(diagnosis, mw_main_thread(parent));
    }
}

const char *mw_ask_stall(struct mw_diagnosis *diagnosis)
{
    const struct mw_process *process = diagnosis->process;
    const struct mw_threads *threads = process->threads;
    const struct survey survey = survey_of(diagnosis);
    if (!mw_is_recorded(process) && process->ending == MW_SIGNALED && !survey.unexplained) {
        mw_conclude(diagnosis, MW_VERDICT_UNKNOWN, "This is a crash (%s), not a hang",
                    strsignal((int)process->end_code));
        return NULL;
    }
    const struct conclusion conclusion = conclusion_of(threads, &survey);
    if (!mw_is_recorded(process) || process->ending != MW_EXITED) /* else the stall has passed */
        mw_conclude(diagnosis, conclusion.verdict, "%s", conclusion.headline);
    const struct mw_thread *head =
        threads->source == MW_FROM_LOG ? NULL : head_of_longest_queue(threads);
    if (head)
        tell_queue(diagnosis, head);
    if (threads->source == MW_FROM_PROCESS && survey.waits_outside)
        tell_parent(diagnosis);
    if (threads->source == MW_FROM_PROCESS)
        tell_progress(diagnosis, threads, conclusion.advice);
    return conclusion.advice;
}
