#include "analysis/wait_graph.h"

#include <assert.h>

/* A timed wait with more time left than this is treated as endless. */
#define LONGEST_RETRY (10 * MW_SECOND)

struct builder {
    const struct mw_evidence *evidence;
    struct mw_waiters *graph;
    MW_VEC(struct mw_waiter *) all;
};

static struct mw_waiters *siblings_of(const struct builder *builder, const struct mw_waiter *waiter)
{
    return &builder->graph[waiter->process - builder->evidence->processes.items];
}

static bool will_time_out(const struct mw_waiter *waiter)
{
    const uint64_t time_left = waiter->thread->sighting.time_left;
    return time_left && time_left < LONGEST_RETRY;
}

static bool moves(const struct mw_waiter *waiter)
{
    return waiter->thread->sighting.motion == MW_MOVES;
}

/* After a fork, the thread that forked may still release a lock that names another owner. So such
 * a lock counts as abandoned only if the main thread is stuck as well. */
static bool is_stranded(const struct mw_waiter *waiter, const struct mw_waiter *main)
{
    const enum mw_owner owner = waiter->thread->sighting.owner;
    if (moves(waiter) || will_time_out(waiter) ||
        (owner != MW_OWNER_ENDED && owner != MW_OWNER_IN_PARENT))
        return false;
    return (owner == MW_OWNER_ENDED && !waiter->process->forked) ||
           (!moves(main) && !will_time_out(main) &&
            (mw_waits_for_lock(main) || main->wait == MW_WAIT_JOIN));
}

static void link_owners(const struct builder *builder)
{
    struct mw_waiter *const *all = builder->all.items;
    struct mw_hash index = {0};
    for (size_t i = 0; i < builder->all.count; i++)
        mw_hash_add(&index, mw_mix(all[i]->thread->tid), i);
    mw_vec_each (each, &builder->all) {
        struct mw_waiter *waiter = *each;
        const struct mw_sighting *sighting = &waiter->thread->sighting;
        struct mw_hash_search search = mw_hash_search(&index, mw_mix(sighting->owner_tid));
        for (uint32_t id; sighting->owner == MW_OWNER_ALIVE && mw_hash_next(&search, &id);)
            if (all[id]->thread->tid == sighting->owner_tid &&
                (all[id]->process == waiter->process || (sighting->is_shared && !waiter->holder)))
                waiter->holder = all[id];
        waiter->is_stranded = is_stranded(waiter, siblings_of(builder, waiter)->main);
        const enum mw_waker waker = mw_waker_of(waiter);
        waiter->role = waiter->is_stranded                                    ? MW_VICTIM
                       : waker == MW_NOT_WAITING                              ? MW_BUSY
                       : waker == MW_BY_HOLDER || waker == MW_BY_OUTSIDE_WORK ? MW_BLOCKED
                                                                              : MW_IDLE;
    }
    mw_hash_deinit(&index);
}

/* A cycle is no deadlock if a member makes progress or will soon time out; its edge is removed. Any
 * other cycle is listed once in each process that it passes through. Returns whether it was. */
static bool record_cycle(const struct builder *builder, struct mw_waiter *first)
{
    struct mw_waiter *breaker = NULL;
    struct mw_waiter *at = first;
    do {
        assert(at->holder);
        breaker = moves(at) || (!breaker && will_time_out(at)) ? at : breaker;
    } while ((at = at->holder) != first);
    if (breaker) {
        breaker->breaks_cycle = !moves(breaker);
        breaker->holder = NULL;
        return false;
    }
    for (; at->role != MW_IN_CYCLE; at = at->holder) {
        struct mw_waiters *siblings = siblings_of(builder, at);
        if (!siblings->cycles.count || (*mw_vec_last(&siblings->cycles))->walk != at->walk)
            mw_vec_push(&siblings->cycles, at);
        at->role = MW_IN_CYCLE;
    }
    return true;
}

static bool is_stuck(const struct mw_waiter *waiter)
{
    return waiter->role == MW_IN_CYCLE || waiter->role == MW_VICTIM;
}

/* Each thread has at most one holder, so a walk along holders either ends, meets itself (a cycle)
 * or meets an earlier walk. Threads whose walk reaches a stuck thread are its victims. */
static void find_cycles(const struct builder *builder)
{
    for (size_t walk = 1; walk <= builder->all.count; walk++) {
        struct mw_waiter *const start = builder->all.items[walk - 1];
        struct mw_waiter *at = start;
        for (; !at->walk && at->holder; at = at->holder)
            at->walk = walk;
        if ((at->walk != walk || record_cycle(builder, at)) && is_stuck(at))
            for (at = start; !is_stuck(at); at = at->holder)
                at->role = MW_VICTIM;
    }
}

struct mw_waiters *mw_wait_graph_create(const struct mw_blame *blame,
                                        const struct mw_evidence *evidence)
{
    struct builder builder = {evidence,
                              mw_zalloc(evidence->processes.count, sizeof *builder.graph)};
    mw_vec_each (process, &evidence->processes) {
        if (!process->threads)
            continue;
        struct mw_waiters *waiters = &builder.graph[process - evidence->processes.items];
        mw_vec_each (thread, &process->threads->all)
            mw_vec_push(&waiters->all, mw_waiter_of(blame, process, thread));
        mw_vec_each (waiter, &waiters->all) {
            mw_vec_push(&builder.all, waiter);
            if (!waiters->main && waiter->thread->tid == process->pid)
                waiters->main = waiter;
        }
        waiters->main = waiters->main ?: waiters->all.items;
        mw_find_holders(blame, process->threads, waiters);
    }
    link_owners(&builder);
    find_cycles(&builder);
    mw_vec_deinit(&builder.all);
    return builder.graph;
}

void mw_wait_graph_destroy(struct mw_waiters *graph, size_t process_count)
{
    for (struct mw_waiters *waiters = graph; waiters < graph + process_count; waiters++) {
        mw_vec_each (waiter, &waiters->all)
            mw_vec_deinit(&waiter->frames);
        mw_vec_deinit(&waiters->all);
        mw_vec_deinit(&waiters->cycles);
    }
    free(graph);
}

const struct mw_waiter *mw_longest_queue(const struct mw_waiters *waiters, size_t *length_ret)
{
    enum { LONGEST_CHAIN = 1000 };
    mw_autofree size_t *behind = mw_zalloc(waiters->all.count, sizeof *behind);
    const struct mw_waiter *longest = NULL;
    *length_ret = 0;
    mw_vec_each (waiter, &waiters->all) {
        const struct mw_waiter *head = mw_waits_for_lock(waiter) ? waiter->holder : NULL;
        for (int i = 0; i < LONGEST_CHAIN && head && head->holder; i++)
            head = head->holder;
        if (head && head->process == waiter->process &&
            ++behind[head - waiters->all.items] > *length_ret) {
            longest = head;
            ++*length_ret;
        }
    }
    return longest;
}

bool mw_waits_busily(const struct mw_waiters *waiters)
{
    mw_vec_each (waiter, &waiters->all)
        if (waiter->role == MW_BLOCKED &&
            (!waiter->thread->sighting.wait || !mw_waits_for_lock(waiter)))
            return true;
    return false;
}
