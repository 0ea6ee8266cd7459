#include "probe/check/threads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "base/text.h"
#include "probe/check/state.h"
#include "probe/core/filter.h"
#include "probe/core/linker.h"
#include "probe/core/lock.h"
#include "probe/core/proc.h"
#include "probe/core/sys.h"

/* glibc keeps this signal for setuid, and lets no program block it. */
enum { STOP_SIGNAL = 33 };

enum { MOST_STACKS = 1 << 14 };

/* A thread inside the allocator may hold a block that no table has, so it gets time to leave. */
#define ALLOCATOR_TIMEOUT (200 * MW_MILLISECOND)
#define STOP_TIMEOUT (2 * MW_SECOND)

static struct stop {
    struct parked {
        struct mw_stopped_thread thread;
        long tid;
    } * latest;
    uint32_t is_over;
    uint32_t refusals;
    bool stops_in_allocator;
    bool has_failed; /* some could not be listed or signaled */
} stop;

/* By a hash of the handle. A forked child keeps them, as glibc keeps the stacks. */
static struct stack {
    uintptr_t handle;
    size_t size;
} stacks[MOST_STACKS];

void mw_check_thread_started(pthread_t handle, size_t stack_size)
{
    for (size_t i = 0; handle && i < MOST_STACKS / 16; i++) {
        struct stack *stack = &stacks[(mw_mix(handle) + i) % MOST_STACKS];
        uintptr_t known = 0;
        if (mw_compare_swap(stack->handle, known, handle) || known == handle) {
            mw_poke(stack->size, stack_size);
            return;
        }
    }
}

/* The swap publishes all that the thread has written, which the search then reads. `is_over` does
 * the same the other way. */
static void push(struct parked *parked)
{
    struct parked *latest = mw_peek(stop.latest);
    do
        parked->thread.next = &latest->thread;
    while (!mw_compare_swap(stop.latest, latest, parked));
}

__thread bool mw_owes_stop;

/* A busy thread is nearly always inside a hook, so to ask it again and again is not enough. */
MW_NOINLINE void mw_stop_as_owed(void)
{
    mw_owes_stop = false;
    if (!mw_acquire(stop.is_over))
        mw_syscall(tgkill, mw_syscall(getpid), mw_syscall(gettid), STOP_SIGNAL);
}

static void park(int number MW_UNUSED, siginfo_t *signal MW_UNUSED, void *context)
{
    struct parked self = {{NULL, (uintptr_t)pthread_self(), mw_interruption_of(context)},
                          mw_syscall(gettid)};
    if (mw_local.mode == MW_IN_PROBE ||
        (mw_local.mode == MW_IN_ALLOCATOR && !mw_peek(stop.stops_in_allocator))) {
        __atomic_fetch_add(&stop.refusals, 1, __ATOMIC_RELAXED);
        mw_owes_stop = true;
        return;
    }
    if (!mw_acquire(stop.is_over))
        push(&self);
    /* If its system call would now fail with EINTR, it stays here, as if still blocked. */
    for (uint32_t is_over; !(is_over = mw_acquire(stop.is_over)) || self.thread.at.has_failed_call;)
        mw_syscall(futex, &stop.is_over, FUTEX_WAIT_PRIVATE, is_over, 0);
}

static bool is_parked(long tid)
{
    for (const struct parked *at = mw_acquire(stop.latest); at;
         at = (const struct parked *)at->thread.next)
        if (at->tid == tid)
            return true;
    return false;
}

/* A main thread that has left before the others stays in the list. */
static bool is_main_a_zombie(void)
{
    static char text[512];
    mw_proc_read(MW_PROC_STAT, text, sizeof text);
    return strstr(text, ") Z ");
}

struct round {
    long pid;
    bool skips_main;
    size_t signaled;
    bool has_failed;
};

static void signal_thread(struct round *round, const char *name)
{
    const long tid = (long)mw_proc_number(name, "");
    if (!tid || is_parked(tid) || (tid == round->pid && round->skips_main))
        return;
    const long result = mw_syscall(tgkill, round->pid, tid, STOP_SIGNAL);
    round->signaled += !result;
    round->has_failed |= result == -EPERM;
}

static bool signal_listed(const char *lines, size_t size, void *round)
{
    for (size_t at = 0; at < size; at++)
        if (!at || lines[at - 1] == '\n')
            signal_thread(round, lines + at);
    return true;
}

/* Returns how many have yet to stop. */
static size_t signal_the_rest(void)
{
    static _Alignas(8) char entries[4096];
    struct round round = {mw_syscall(getpid), is_main_a_zombie()};
    const int fd = mw_sys_open("/proc/self/task", O_RDONLY | O_DIRECTORY);
    long size = fd;
    while (fd >= 0 && (size = mw_syscall(getdents64, fd, entries, sizeof entries)) > 0)
        for (long at = 0; at < size; at += ((const struct dirent64 *)(entries + at))->d_reclen)
            signal_thread(&round, ((const struct dirent64 *)(entries + at))->d_name);
    mw_syscall(close, fd);
    if (size < 0 && !mw_proc_search(MW_PROC_THREADS, signal_listed, &round))
        round.has_failed = true;
    stop.has_failed |= round.has_failed;
    return round.signaled;
}

bool mw_threads_stop(struct mw_stopped_thread *self, const struct mw_stopped_thread **ret)
{
    static struct parked first;
    first = (struct parked){*self, mw_syscall(gettid)};
    stop = (struct stop){&first};
    *ret = &first.thread;
    if (mw_single_threaded())
        return true;
    if (!mw_may_call(SYS_rt_sigaction, SYS_rt_sigreturn, SYS_futex, SYS_gettid))
        return false;
    mw_set_raw_handler(STOP_SIGNAL, park);

    const uint64_t start = mw_now();
    size_t left;
    for (uint64_t waited = 0; (left = signal_the_rest()) && waited < STOP_TIMEOUT;
         waited = mw_now() - start) {
        if (waited > ALLOCATOR_TIMEOUT)
            mw_poke(stop.stops_in_allocator, true);
        if (waited < STOP_TIMEOUT / 2)
            mw_poke(stop.refusals, 0);
        const struct timespec nap = mw_timespec(100 * MW_MICROSECOND + waited / 16);
        mw_syscall(nanosleep, &nap);
    }
    *ret = &mw_acquire(stop.latest)->thread;
    /* One that never answers is in the kernel. */
    return !stop.has_failed && (!left || !mw_peek(stop.refusals));
}

void mw_threads_resume(void)
{
    mw_publish(stop.is_over, true);
    mw_syscall(futex, &stop.is_over, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static bool is_thread_descriptor(uintptr_t handle)
{
    for (size_t i = 0; i < mw_countof(mw_self_pointers); i++) {
        const uintptr_t word = handle + mw_self_pointers[i].at;
        if (!mw_sys_readable(word) || *(const uintptr_t *)word != handle + mw_self_pointers[i].to)
            return false;
    }
    return true;
}

/* glibc puts a thread's descriptor and its thread-locals above its stack. This is a little below
 * their end. `tls_size` includes the descriptor only where that comes last. */
static uintptr_t end_of_thread_memory(uintptr_t handle, size_t tls_size)
{
    enum { LEAST_DESCRIPTOR = MW_USUAL_DESCRIPTOR_SIZE - 256 };
    return handle + LEAST_DESCRIPTOR + (MW_LOCALS_ARE_ABOVE ? tls_size : 0);
}

void mw_visit_dead_stacks(const struct mw_stopped_thread *threads,
                          void (*visit)(uintptr_t, size_t, void *), void *context)
{
    size_t tls_size = 0;
    size_t alignment;
    void (*get_tls_size)(size_t *, size_t *) = mw_linker_next("_dl_get_tls_static_info");
    if (get_tls_size)
        get_tls_size(&tls_size, &alignment);
    for (const struct stack *stack = stacks; tls_size && stack < stacks + MOST_STACKS; stack++) {
        if (!stack->size || !is_thread_descriptor(stack->handle))
            continue;
        const uintptr_t end = end_of_thread_memory(stack->handle, tls_size);
        const uintptr_t bottom = mw_round_up(end, mw_page_size()) - stack->size;
        const struct mw_stopped_thread *thread = threads;
        while (thread && thread->handle != stack->handle)
            thread = thread->next;
        const uintptr_t top =
            thread ? thread->at.stack_bottom : mw_min(end - tls_size, stack->handle);
        clockid_t clock;
        if (top > bottom && top <= stack->handle &&
            (thread || pthread_getcpuclockid((pthread_t)stack->handle, &clock) != 0))
            visit(bottom, top - bottom, context);
    }
}
