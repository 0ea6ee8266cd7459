#include "probe/start.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "probe/check/start.h"
#include "probe/core/askers.h"
#include "probe/core/desk.h"
#include "probe/core/failure.h"
#include "probe/core/filter.h"
#include "probe/core/launch.h"
#include "probe/core/lock.h"
#include "probe/core/real.h"
#include "probe/core/stacks.h"
#include "probe/core/sys.h"
#include "probe/core/thread.h"
#include "probe/heap/blocks.h"
#include "probe/heap/sample.h"
#include "probe/python/stack.h"
#include "probe/unwind/modules.h"
#include "probe/unwind/rules.h"

MW_FROM_LINKER char __start_mw_per_image[], __stop_mw_per_image[];

static uint32_t images; /* started so far, by this process and those that it was forked from */

const struct mw_carrier *mw_probe_init(void)
{
    static bool has_begun;
    static bool is_done;
    if (!has_begun) { /* so there is one thread: starting another would have allocated */
        mw_linker_bind_to_libc();
        mw_filters_init();
        mw_real_resolve();
        has_begun = true; /* a copy can start a sanitizer, whose calls come back to the hooks */
        mw_launch_read(NULL);
        mw_desk_open();
        mw_syscall(madvise, &mw_gate, sizeof mw_gate, MADV_WIPEONFORK);
        is_done = true;
        if (MW_IS_CHECKING)
            mw_check_init();
    }
    return is_done && mw_launch.carrier.probe ? &mw_launch.carrier : NULL;
}

static bool open_ledger(bool is_attached)
{
    /* These are too large for a small stack, and only one thread starts an image. */
    static char stat[512];
    static struct mw_ledger_header identity;
    mw_sys_read_text("/proc/self/stat", stat, sizeof stat);
    identity = (struct mw_ledger_header){
        .pid = mw_gate.pid ?: (int)mw_syscall(getpid),
        .parent_pid = (int)mw_syscall(getppid),
        .birth = mw_proc_birth(stat),
        .start_time = mw_now(),
        .forked = images > 0 && !is_attached,
        .is_attached = is_attached,
        .start_date = mw_launch.date,
        .heap_start = mw_proc_field(stat, MW_STAT_HEAP_START),
        .first_break = (uint64_t)mw_syscall(brk),
        .has_libc_malloc = mw_real.is_libc_malloc,
        .sees_programs_allocator = mw_real.sees_programs_allocator,
    };
    memcpy(identity.rank, mw_launch.rank, sizeof identity.rank);
    if (!mw_store_open(mw_launch.ledgers, &identity))
        return false;
    (void)!mw_store_add(MW_SECTION_COMMAND, mw_launch.command, mw_launch.command_size);
    (void)!mw_store_add(MW_SECTION_FOLDER, mw_launch.folder, strlen(mw_launch.folder));
    if (mw_real.program_defines_malloc)
        mw_note_trouble(MW_TROUBLE_OWN_MALLOC);
    return true;
}

void mw_start_image(bool is_attached)
{
    memset(__start_mw_per_image, 0,
           (uintptr_t)__stop_mw_per_image - (uintptr_t)__start_mw_per_image);
    __asm__ volatile("" ::: "memory"); /* the compiler cannot tell which variables that changed */
    mw_threads_init();
    /* `image` publishes every table. A thread acquires it once, in mw_hook_admit. */
    if (open_ledger(is_attached) && mw_askers_reset() && mw_modules_reset() && mw_rules_reset() &&
        mw_stacks_reset() && mw_domain_init(&mw_heap, "heap") &&
        mw_blocks_reset(mw_real.is_libc_malloc, &mw_header->tables) && mw_python_stacks_reset() &&
        mw_failures_reset() && mw_sampling_reset() && (!MW_IS_CHECKING || mw_check_reset()))
        mw_publish(mw_gate.image, ++images);
    else
        mw_poke(mw_gate.stopped, true);
}

MW_NOINLINE bool mw_hook_admit(void)
{
    if (!mw_probe_init() || mw_probe_stopped())
        return false;
    enum mw_mode mode = mw_local.mode;
    mw_hook_switch(MW_IN_PROBE);
    if (!mw_acquire(mw_gate.image) && mw_lock(&mw_gate.start_lock, MW_LOCK_START)) {
        if (!mw_gate.image && !mw_probe_stopped())
            mw_start_image(false);
        mw_unlock(&mw_gate.start_lock);
    }
    uint32_t image = mw_acquire(mw_gate.image);
    if (image)
        mw_local = (struct mw_local){.image = image, .mode = MW_IN_PROBE};
    mw_hook_switch(mode);
    return image;
}

bool mw_hook_enter_masked(struct mw_masked_entry *ret)
{
    static const uint64_t all = UINT64_MAX;
    if (mw_local.mode == MW_IN_PROBE || mw_probe_stopped())
        return false;
    ret->is_masked = mw_syscall(rt_sigprocmask, SIG_SETMASK, &all, &ret->mask, sizeof all) == 0;
    if (mw_hook_enter_nested(&ret->outer))
        return true;
    mw_hook_leave_masked(ret);
    return false;
}

void mw_hook_leave_masked(const struct mw_masked_entry *entry)
{
    mw_hook_switch(entry->outer);
    if (entry->is_masked)
        mw_syscall(rt_sigprocmask, SIG_SETMASK, &entry->mask, NULL, sizeof entry->mask);
}

/* For kernels and sandboxes without MADV_WIPEONFORK. */
static void forget_parent(void)
{
    if (mw_gate.pid == mw_syscall(getpid) ||
        (mw_gate.image && mw_header->pid == mw_syscall(getpid)))
        return; /* an earlier handler has allocated, and this image is the child's own */
    mw_gate.image = mw_gate.start_lock = mw_gate.stopped = 0;
    mw_gate.pid = (int)mw_syscall(getpid);
}

void mw_watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parent);
}

/* Starts even a program that never allocates, so that its recording is not empty. */
__attribute__((constructor(MW_START_PRIORITY))) static void probe_loaded(void)
{
    if (mw_hook_enter()) {
        mw_watch_for_forks();
        mw_interpreter_spare_free_threaded();
        mw_hook_leave();
    }
}

/* AddressSanitizer refuses to start unless it is the first library, though it works as ours. */
MW_EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
