/* Do the threads wait for each other in a cycle? */
#include "base/text.h"
#include "diagnose/rules.h"
#include "diagnose/waits.h"
#include "evidence/names.h"

enum { MOST_NAMED = 6, MOST_CYCLES = 3 };

struct hang {
    struct mw_diagnosis *diagnosis;
    struct mw_threads *threads;
    struct mw_waiter *waiters;
    size_t counts[MW_THREAD_ROLE_COUNT];
};

static size_t index_of(const struct hang *hang, const struct mw_thread *thread)
{
    return (size_t)(thread - hang->threads->all.items);
}

/* Each thread has at most one holder, so a walk ends, or runs into itself or an earlier walk. */
static void find_cycles(struct hang *hang)
{
    struct mw_thread *all = hang->threads->all.items;
    mw_autofree size_t *walk_of = mw_zalloc(hang->threads->all.count, sizeof *walk_of);
    mw_vec_each (thread, &hang->threads->all)
        thread->role = !thread->wait ? MW_BUSY : thread->wait < MW_WAIT_JOIN ? MW_BLOCKED : MW_IDLE;
    for (size_t start = 0; start < hang->threads->all.count; start++) {
        const struct mw_thread *at = &all[start];
        for (; at && !walk_of[index_of(hang, at)]; at = at->holder)
            walk_of[index_of(hang, at)] = start + 1;
        if (at && walk_of[index_of(hang, at)] == start + 1) {
            mw_vec_push(&hang->threads->cycles, at);
            for (; at && at->role != MW_IN_CYCLE; at = at->holder)
                all[index_of(hang, at)].role = MW_IN_CYCLE;
        }
        if (at && at->role <= MW_VICTIM)
            for (at = &all[start]; at && at->role > MW_VICTIM; at = at->holder)
                all[index_of(hang, at)].role = MW_VICTIM;
    }
    mw_vec_each (thread, &hang->threads->all)
        hang->counts[thread->role]++;
}

/* "libcuda", or the user's own line. The interpreter's frames are passed over. */
static void add_whereabouts(struct mw_buffer *out, const struct hang *hang,
                            const struct mw_thread *thread)
{
    const struct mw_blame *blame = &hang->diagnosis->blame;
    const struct mw_waiter *waiter = &hang->waiters[index_of(hang, thread)];
    const struct mw_component *library = NULL;
    mw_frame_id place = 0;
    for (size_t at = waiter->caller; at < waiter->frames.count && !place; at++) {
        const mw_frame_id frame = waiter->frames.items[at];
        if (mw_blame_class(blame, frame) <= MW_CLASS_RUNTIME ||
            mw_blame_is_in(blame, frame, MW_INTERPRETER))
            continue;
        const struct mw_component *component = mw_blame_component(blame, frame);
        if (library && (!component || component->name != library->name))
            break;
        library = component;
        if (!library || mw_frame_at(blame->stacks, frame)->function)
            place = frame;
    }
    if (library)
        mw_buffer_printf(out, " in %s", library->name);
    if (library && place) {
        mw_buffer_puts(out, " (");
        mw_add_short_name(out, mw_frame_at(blame->stacks, place)->function ?: "?");
        mw_buffer_puts(out, ")");
    } else if (place) {
        mw_buffer_printf(out, " in %s", mw_describe_frame(hang->diagnosis, place));
    }
}

static void add_object(struct mw_buffer *out, const struct mw_thread *thread)
{
    if (thread->wait == MW_WAIT_JOIN && thread->holder)
        mw_buffer_printf(out, "thread %u to end", mw_thread_label(thread->holder));
    else if (thread->lock_name && (thread->wait == MW_WAIT_MUTEX || thread->wait == MW_WAIT_RWLOCK))
        mw_buffer_printf(out, "the lock %s", thread->lock_name);
    else
        mw_buffer_puts(out, mw_wait_object(thread->wait));
}

static void tell_member(struct hang *hang, const struct mw_thread *thread,
                        const struct mw_thread *waiter, const char *advice)
{
    const struct mw_blame *blame = &hang->diagnosis->blame;
    const struct mw_waiter *stack = &hang->waiters[index_of(hang, thread)];
    mw_autobuffer where = {0};
    add_whereabouts(&where, hang, thread);
    const bool in_callback =
        thread->wait == MW_WAIT_GIL && where.size &&
        mw_waiter_find(blame, stack, 0,
                       MW_PATTERNS("PyGILState_Ensure", "pybind11::gil_scoped_acquire*")) <
            stack->caller;
    mw_autobuffer text = {0};
    mw_buffer_printf(&text, "Thread %u ", mw_thread_label(thread));
    if (in_callback) {
        mw_buffer_printf(&text, "is inside%s and waits for the GIL in a callback",
                         where.bytes + strlen(" in"));
    } else {
        if (waiter != thread && waiter->wait == MW_WAIT_GIL)
            mw_buffer_puts(&text, "came from Python, so holds the GIL, and ");
        else if (waiter != thread && waiter->wait == MW_WAIT_LOADER)
            mw_buffer_puts(&text, "was called by the loader, so holds its lock, and ");
        mw_buffer_puts(&text, "waits for ");
        add_object(&text, thread);
        mw_buffer_puts(&text, mw_buffer_text(&where));
    }
    if (thread->holder == thread && !thread->holder_is_inferred)
        mw_buffer_puts(&text, ", which it holds itself");
    else if (thread->holder == thread && hang->threads->all.count == 1 && hang->threads->complete &&
             thread->wait != MW_WAIT_MALLOC)
        mw_buffer_puts(&text, ". It is the only thread, so it holds that lock itself, or the "
                              "holder has ended or was left behind by fork");
    else if (thread->holder == thread)
        mw_buffer_printf(&text, ". It holds that lock itself, further out on its stack%s",
                         mw_waiter_find(blame, stack, 0, MW_PATTERNS("[[]signal handler]")) <
                                 stack->frames.count
                             ? ", where a signal interrupted it"
                             : "");
    else if (mw_waits_for_lock(thread) && thread->wait != MW_WAIT_GIL)
        mw_buffer_printf(&text, ", which thread %u %s", mw_thread_label(thread->holder),
                         thread->holder_is_inferred ? "seems to hold" : "holds");
    mw_add_finding(hang->diagnosis, "deadlock", advice, "%s.", text.bytes);
    if (thread->holder == thread &&
        mw_waiter_find(blame, stack, 0, MW_PATTERNS("malloc_printerr")) < stack->frames.count)
        mw_add_finding(hang->diagnosis, "heap-corruption", NULL,
                       "The signal was malloc's own abort on finding the heap corrupt; that is the "
                       "first fault.");
}

static const char *cure_for(const struct mw_thread *first)
{
    const struct mw_thread *thread = first;
    uint32_t waits = 0;
    do
        waits |= 1U << thread->wait;
    while ((thread = thread->holder) != first);
    if (waits >> MW_WAIT_GIL & 1)
        return "break the cycle on either side: release the GIL around the call that blocks "
               "(`with nogil`, Py_BEGIN_ALLOW_THREADS), or do not call back into Python while the "
               "library's lock is held.";
    if (waits >> MW_WAIT_LOADER & 1)
        return "do not wait for a lock or a thread in a library's constructor, or do not call "
               "dlopen and dlsym while holding that lock.";
    if (first->holder == first)
        return first->holder_is_inferred && first->wait != MW_WAIT_MUTEX
                   ? "in a signal handler, call only async-signal-safe functions, such as write."
                   : "release the lock before taking it again, or make it recursive.";
    return waits >> MW_WAIT_JOIN & 1 ? "release the lock before joining the thread."
                                     : "take these locks in the same order everywhere.";
}

static void tell_cycle(struct hang *hang, const struct mw_thread *first)
{
    const struct mw_thread *previous = first;
    bool is_inferred = first->holder_is_inferred;
    size_t length = 1;
    for (; previous->holder != first; length++) {
        previous = previous->holder;
        is_inferred |= previous->holder_is_inferred;
    }
    const char *title = is_inferred ? "Likely deadlock" : "Deadlock";
    if (length == 1)
        mw_conclude(hang->diagnosis, MW_VERDICT_DEADLOCK, "%s: thread %u waits for itself", title,
                    mw_thread_label(first));
    else if (length == 2)
        mw_conclude(hang->diagnosis, MW_VERDICT_DEADLOCK,
                    "%s: threads %u and %u wait for each other", title, mw_thread_label(first),
                    mw_thread_label(previous));
    else
        mw_conclude(hang->diagnosis, MW_VERDICT_DEADLOCK, "%s: %zu threads wait in a cycle", title,
                    length);
    for (size_t i = 0; i < mw_min(length, MOST_NAMED); i++) {
        tell_member(hang, previous->holder, previous, i ? NULL : cure_for(first));
        previous = previous->holder;
    }
}

static bool alike(const struct mw_thread *a, const struct mw_thread *b)
{
    return a->role == b->role && a->wait == b->wait && a->holder == b->holder &&
           (a->role == MW_VICTIM || a->caller == b->caller) &&
           (!mw_waits_for_lock(a) || a->wait == MW_WAIT_GIL || a->lock_address == b->lock_address);
}

/* "Thread 3" or "Threads 3, 4 and 5". Returns how many there are. */
static size_t add_alike(struct mw_buffer *out, const struct hang *hang,
                        const struct mw_thread *first, bool *told)
{
    size_t count = 0;
    mw_autobuffer list = {0};
    for (const struct mw_thread *thread = first; thread <= mw_vec_last(&hang->threads->all);
         thread++) {
        if (!alike(thread, first))
            continue;
        told[index_of(hang, thread)] = true;
        if (count++ < MOST_NAMED)
            mw_buffer_printf(&list, "%s%u", count > 1 ? ", " : "", mw_thread_label(thread));
    }
    if (count > MOST_NAMED)
        mw_buffer_printf(out, "%s threads", mw_count(count));
    else
        mw_buffer_printf(out, "Thread%s %s", mw_plural(count), list.bytes);
    return count;
}

static void tell_role(struct hang *hang, enum mw_thread_role role, const char *advice)
{
    mw_autofree bool *told = mw_zalloc(hang->threads->all.count, sizeof *told);
    size_t groups = 0;
    mw_vec_each (thread, &hang->threads->all) {
        if (thread->role != role || told[index_of(hang, thread)] || groups++ >= MOST_NAMED)
            continue;
        mw_autobuffer text = {0};
        const bool is_one = add_alike(&text, hang, thread, told) == 1;
        if (role == MW_BUSY) {
            mw_buffer_puts(&text, is_one ? " shows no wait" : " show no wait");
        } else {
            if (role == MW_VICTIM)
                mw_buffer_puts(&text, is_one ? " is a victim: it" : " are victims: they");
            mw_buffer_puts(&text, is_one ? " waits for " : " wait for ");
            add_object(&text, thread);
        }
        if (role != MW_VICTIM)
            add_whereabouts(&text, hang, thread);
        if (role == MW_BLOCKED && thread->holder)
            mw_buffer_printf(&text, ", which thread %u %s", mw_thread_label(thread->holder),
                             thread->holder_is_inferred ? "seems to hold" : "holds");
        else if (role == MW_BLOCKED && mw_waits_for_lock(thread))
            mw_buffer_puts(&text, "; the log does not show who holds it");
        mw_add_finding(hang->diagnosis, mw_thread_role_name(role), advice, "%s.", text.bytes);
    }
}

static void tell_idle(struct hang *hang)
{
    size_t counts[MW_WAIT_COUNT] = {0};
    mw_vec_each (thread, &hang->threads->all)
        counts[thread->wait] += thread->role == MW_IDLE;
    mw_autobuffer list = {0};
    for (size_t wait = 0; wait < MW_WAIT_COUNT; wait++)
        if (counts[wait])
            mw_buffer_printf(&list, "%s %s for %s", list.size ? "," : "", mw_count(counts[wait]),
                             mw_wait_object(wait));
    const size_t idle = hang->counts[MW_IDLE];
    if (idle)
        mw_add_finding(hang->diagnosis, "idle", NULL, "%s thread%s idle, waiting:%s.",
                       mw_count(idle), idle == 1 ? " is" : "s are", list.bytes);
}

/* Without a name or a library for its innermost frame, a thread may as well be waiting. */
static bool shows_work(const struct hang *hang, const struct mw_thread *thread)
{
    const struct mw_stacks *stacks = hang->diagnosis->blame.stacks;
    const struct mw_frame *frame = mw_frame_at(stacks, stacks->nodes.items[thread->stack].frame);
    return frame->function ||
           (frame->module &&
            mw_blame_class(&hang->diagnosis->blame, stacks->nodes.items[thread->stack].frame) !=
                MW_CLASS_RUNTIME);
}

/* Returns advice on how to settle what is left open, or NULL. */
static const char *conclude_without_cycle(struct hang *hang)
{
    bool is_explained = true; /* every wait for a lock ends at a thread that can go on */
    bool can_move = false;
    bool waits_outside = false;
    bool has_blanks = false;
    bool all_are_stuck = hang->threads->complete;
    mw_vec_each (thread, &hang->threads->all) {
        is_explained &=
            !mw_waits_for_lock(thread) ||
            (thread->holder && (!thread->holder->wait || thread->holder->wait >= MW_WAIT_CHILD ||
                                mw_waits_for_lock(thread->holder)));
        waits_outside |= thread->role == MW_BLOCKED && !mw_waits_for_lock(thread);
        const bool is_blank = !thread->wait && !shows_work(hang, thread);
        has_blanks |= is_blank;
        can_move |= (!thread->wait && !is_blank) || thread->wait >= MW_WAIT_CHILD;
        all_are_stuck &= mw_waits_for_lock(thread) || thread->wait == MW_WAIT_JOIN;
    }
    struct mw_diagnosis *diagnosis = hang->diagnosis;
    if (diagnosis->process->ending == MW_SIGNALED && is_explained) {
        mw_conclude(diagnosis, MW_VERDICT_UNKNOWN, "This is a crash (%s), not a hang",
                    strsignal((int)diagnosis->process->end_code));
        return NULL;
    }
    if (all_are_stuck && !is_explained) {
        mw_conclude(diagnosis, MW_VERDICT_DEADLOCK,
                    "Likely deadlock: every thread waits for a lock or for another to end");
        return "in gdb, `print` each of these mutexes: memwhy reads their owners and names the "
               "cycle.";
    }
    if (!is_explained) {
        mw_conclude(diagnosis, MW_VERDICT_UNKNOWN,
                    "A thread waits for a lock; the stacks show no cycle");
        return "take the backtraces again to see whether it moves. In gdb, `print MUTEX` shows "
               "the owner's id, and memwhy reads that too.";
    }
    if (waits_outside) {
        mw_conclude(diagnosis, MW_VERDICT_UNKNOWN,
                    "No cycle here: the wait is for something outside the process");
        return "take backtraces of every rank or peer, and look for the one that is elsewhere.";
    }
    if (!hang->threads->complete)
        mw_conclude(diagnosis, MW_VERDICT_UNKNOWN, "No cycle among the threads that the log shows");
    else if (has_blanks)
        mw_conclude(diagnosis, MW_VERDICT_UNKNOWN,
                    "Without symbols, the stacks do not show what the threads do");
    else if (can_move)
        mw_conclude(diagnosis, MW_VERDICT_NO_DEADLOCK, "No thread is stuck behind another");
    else
        mw_conclude(diagnosis, MW_VERDICT_UNKNOWN,
                    "Every thread waits to be woken, and none is left to do it");
    return NULL;
}

void mw_ask_deadlock(struct mw_diagnosis *diagnosis)
{
    struct mw_threads *threads = diagnosis->process->threads;
    struct hang hang = {diagnosis, threads, mw_zalloc(threads->all.count, sizeof *hang.waiters)};
    mw_vec_each (thread, &threads->all)
        hang.waiters[index_of(&hang, thread)] = mw_find_wait(&diagnosis->blame, thread);
    mw_find_holders(&diagnosis->blame, threads, hang.waiters);
    find_cycles(&hang);

    for (size_t i = 0; i < mw_min(threads->cycles.count, MOST_CYCLES); i++)
        tell_cycle(&hang, threads->cycles.items[i]);
    const char *advice = threads->cycles.count ? NULL : conclude_without_cycle(&hang);
    tell_role(&hang, MW_VICTIM, NULL);
    tell_role(&hang, MW_BLOCKED, advice);
    tell_role(&hang, MW_BUSY, NULL);
    tell_idle(&hang);
    for (size_t i = 0; i < threads->all.count; i++)
        mw_vec_deinit(&hang.waiters[i].frames);
    free(hang.waiters);
}
