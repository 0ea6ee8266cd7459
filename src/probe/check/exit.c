#include "probe/check/exit.h"

#include <fcntl.h>

#include "base/clock.h"
#include "probe/check/scan.h"
#include "probe/check/state.h"
#include "probe/core/lock.h"
#include "probe/core/sys.h"
#include "probe/libraries/linked.h"
#include "probe/start.h"
#include "probe/unwind/rules.h"
#include "probe/unwind/step.h"

static MW_PER_IMAGE long searcher; /* the id of the thread that has begun */
static MW_PER_IMAGE bool is_done;

void mw_check_end(struct mw_interruption at)
{
    const enum mw_mode mode = mw_local.mode;
    if (mode == MW_IN_PROBE || !mw_ledger_is_own())
        return;
    long other = 0;
    if (!mw_compare_swap(searcher, other, mw_syscall(gettid))) {
        /* The first one is about to stop this thread. */
        while (!mw_acquire(is_done) && other != mw_syscall(gettid))
            mw_syscall(sched_yield);
        return;
    }
    enum mw_mode outer;
    if (mw_hook_enter_nested(&outer)) {
        struct mw_stopped_thread self = {NULL, (uintptr_t)pthread_self(), at};
        const struct mw_stopped_thread *threads;
        const uint64_t start = mw_now();
        mw_checker.ledger->has_tried = true;
        mw_checker.ledger->has_searched =
            mw_sys_can_test_memory() && mw_threads_stop(&self, &threads) && mw_scan(threads, true);
        mw_checker.ledger->search_time = mw_now() - start;
        mw_threads_resume();
        mw_note_unseen_allocators();
        mw_poke(mw_deferred_signal, 0); /* without the search, it would have exited first */
        mw_hook_switch(outer);
    }
    /* Publishes the results to a thread that will then end the process. */
    mw_publish(is_done, true);
}

void mw_check_before_exec(const char *path)
{
    if (!mw_ledger_is_own() || (path && mw_syscall(faccessat, AT_FDCWD, path, X_OK) != 0) ||
        mw_peek(searcher) || !mw_hook_enter())
        return;
    struct mw_stopped_thread self = {NULL, (uintptr_t)pthread_self(), {NULL, 0, (uintptr_t)&self}};
    const struct mw_stopped_thread *threads;
    /* Exec may fail, and other threads would then have been disturbed for nothing. */
    if (mw_single_threaded() && mw_threads_stop(&self, &threads))
        (void)!mw_scan(threads, false);
    if (mw_single_threaded())
        mw_threads_resume();
    mw_hook_leave();
}

/* exit's frames reuse the stack of main, and are full of its stale pointers. So only the stack from
 * exit's caller upwards is a root, with the registers that this caller would get back. */
MW_NOINLINE void mw_check_exit(unsigned libc_frames)
{
    struct mw_registers registers = {.known = MW_CALLEE_SAVED | MW_BIT(MW_SP) | MW_BIT(MW_PC)};
    mw_capture_registers(registers.values);
    if (!mw_ledger_is_own() || !mw_hook_enter())
        return;
    struct mw_object probe = {0};
    struct mw_window window = {0};
    mw_linker_search((uintptr_t)mw_check_exit, &probe);
    for (;;) {
        const uintptr_t address = registers.values[MW_PC];
        struct mw_registers caller = registers;
        const struct mw_row *row = (address >= probe.start && address < probe.end) || libc_frames--
                                       ? mw_rule_row(address)
                                       : NULL;
        if (!row || mw_step(row, &caller, &window) != MW_STEPPED)
            break;
        registers = caller;
    }
    for (unsigned number = 0; number < MW_REGISTER_COUNT; number++)
        registers.values[number] =
            (MW_CALLEE_SAVED | MW_BIT(MW_SP)) & MW_BIT(number) ? registers.values[number] : 0;
    mw_hook_leave();
    mw_check_end(
        (struct mw_interruption){registers.values, MW_REGISTER_COUNT, registers.values[MW_SP]});
}
