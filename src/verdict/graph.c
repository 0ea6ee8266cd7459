/* The wait-for graph of all processes: its edges, its cycles, and each thread's role. */
#include "base/text.h"
#include "verdict/rules.h"
#include "verdict/waits.h"

/* A wait with more time left than this is as good as endless. */
#define LONGEST_RETRY (10 * MW_SECOND)

typedef MW_VEC(struct mw_thread *) thread_list;

static void find_waits(const struct mw_blame *blame, const struct mw_process *process,
                       thread_list *all)
{
    struct mw_threads *threads = process->threads;
    MW_VEC(struct mw_waiter) waiters = {0};
    mw_vec_each (thread, &threads->all) {
        thread->process = process;
        mw_vec_push(&waiters, mw_find_wait(blame, thread));
        mw_vec_push(all, thread);
    }
    mw_find_holders(blame, threads, waiters.items);
    mw_vec_each (waiter, &waiters)
        mw_vec_deinit(&waiter->frames);
    mw_vec_deinit(&waiters);
}

static bool will_time_out(const struct mw_thread *thread)
{
    return thread->sighting.time_left && thread->sighting.time_left < LONGEST_RETRY;
}

static bool lasts(const struct mw_thread *thread)
{
    return thread->sighting.motion != MW_MOVES && !will_time_out(thread);
}

static void link_owners(const thread_list *all)
{
    struct mw_hash index = {0};
    for (size_t i = 0; i < all->count; i++)
        mw_hash_add(&index, mw_mix(all->items[i]->tid), i);
    mw_vec_each (entry, all) {
        struct mw_thread *thread = *entry;
        const struct mw_sighting *sighting = &thread->sighting;
        struct mw_hash_search search = mw_hash_search(&index, mw_mix(sighting->owner_tid));
        for (uint32_t id; sighting->owner == MW_OWNER_ALIVE && mw_hash_next(&search, &id);)
            if (all->items[id]->tid == sighting->owner_tid &&
                (all->items[id]->process == thread->process ||
                 (sighting->is_shared && !thread->holder)))
                thread->holder = all->items[id];
        /* The thread that has forked may have brought the lock along, and may still release it. */
        const struct mw_thread *main = mw_main_thread(thread->process);
        const bool main_is_stuck =
            lasts(main) && (mw_waits_for_lock(main) || main->wait == MW_WAIT_JOIN);
        thread->is_stranded =
            lasts(thread) && sighting->owner >= MW_OWNER_ENDED &&
            (main_is_stuck || (sighting->owner == MW_OWNER_ENDED && !thread->process->forked));
    }
    mw_hash_deinit(&index);
}

/* Returns whether it is a cycle that lasts. If not, it is cut. */
static bool judge_cycle(struct mw_thread *first)
{
    struct mw_thread *weakest = NULL;
    struct mw_thread *at = first;
    do
        weakest = at->sighting.motion == MW_MOVES || (!weakest && will_time_out(at)) ? at : weakest;
    while ((at = at->holder) != first);
    if (weakest) {
        weakest->breaks_cycle = weakest->sighting.motion != MW_MOVES;
        weakest->holder = NULL;
        return false;
    }
    for (; at->role != MW_IN_CYCLE; at = at->holder) {
        struct mw_threads *threads = at->process->threads;
        if (!threads->cycles.count || (*mw_vec_last(&threads->cycles))->mark != at->mark)
            mw_vec_push(&threads->cycles, at);
        at->role = MW_IN_CYCLE;
    }
    return true;
}

/* Each thread has at most one holder, so a walk ends, or runs into itself or an earlier walk. */
static void find_cycles(const thread_list *all)
{
    mw_vec_each (entry, all) {
        const enum mw_wait wait = (*entry)->wait;
        (*entry)->role = (*entry)->is_stranded ? MW_VICTIM
                         : !wait               ? MW_BUSY
                         : wait < MW_WAIT_JOIN ? MW_BLOCKED
                                               : MW_IDLE;
    }
    for (size_t walk = 1; walk <= all->count; walk++) {
        struct mw_thread *const start = all->items[walk - 1];
        struct mw_thread *at = start;
        for (; !at->mark && at->holder; at = at->holder)
            at->mark = walk;
        if ((at->mark != walk || judge_cycle(at)) && at->role <= MW_VICTIM)
            for (at = start; at->role > MW_VICTIM; at = at->holder)
                at->role = MW_VICTIM;
    }
}

const struct mw_thread *mw_main_thread(const struct mw_process *process)
{
    mw_vec_each (thread, &process->threads->all)
        if (thread->tid == process->pid)
            return thread;
    return process->threads->all.items;
}

void mw_link_threads(const struct mw_diagnosis *diagnosis)
{
    thread_list all = {0};
    mw_vec_each (process, &diagnosis->evidence->processes)
        if (process->threads)
            find_waits(&diagnosis->blame, process, &all);
    link_owners(&all);
    find_cycles(&all);
    mw_vec_deinit(&all);
}
