#include "probe/probe.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "probe/blocks.h"
#include "probe/check/check.h"
#include "probe/cuda/record.h"
#include "probe/failure.h"
#include "probe/linker.h"
#include "probe/lock.h"
#include "probe/mappings.h"
#include "probe/memory.h"
#include "probe/opencl.h"
#include "probe/python/trail.h"
#include "probe/real.h"
#include "probe/sample.h"
#include "probe/sites.h"
#include "probe/store.h"
#include "probe/sys.h"
#include "probe/tally.h"
#include "probe/thread.h"
#include "probe/unwind/modules.h"
#include "probe/unwind/rules.h"

enum { COMMAND_MAX = 4096, NO_IMAGE = -1 };

__thread struct mw_local mw_local = {.image = (uint32_t)NO_IMAGE};
struct mw_gate mw_gate;

/* What forked children inherit. They are copies, since programs overwrite argv and environ. */
static struct {
    bool known;
    uint32_t images;
    struct mw_carrier carrier;
    size_t command_size;
    char command[COMMAND_MAX];
    char ledgers[PATH_MAX];
    char folder[PATH_MAX];
    char rank[MW_RANK_SIZE];
    uint64_t date;
} launch;

/* Points at argc, argv and the environment as the kernel laid them out. Unlike `environ`, it is
 * set before any library can call malloc. */
extern void *__libc_stack_end;

static void learn_launch(void)
{
    mw_linker_bind_to_libc();
    char *const *word = (char *const *)__libc_stack_end + 1;
    for (; *word; word++) {
        size_t size = mw_min(strlen(*word) + 1, COMMAND_MAX - launch.command_size);
        memcpy(launch.command + launch.command_size, *word, size);
        launch.command_size += size;
    }
    const char *ledgers = mw_environment_get(word + 1, MW_LEDGER_VARIABLE);
    if (ledgers && *ledgers && strlen(ledgers) < sizeof launch.ledgers) {
        stpcpy(launch.ledgers, ledgers);
        launch.carrier = (struct mw_carrier){mw_linker_self()->l_name, launch.ledgers};
    }
    stpcpy(launch.rank, mw_environment_rank(word + 1) ?: "");
    mw_syscall(getcwd, launch.folder, sizeof launch.folder - 1);
    launch.date = mw_clock_read(CLOCK_REALTIME);
    mw_real_resolve();
    mw_syscall(madvise, &mw_gate, sizeof mw_gate, MADV_WIPEONFORK);
    launch.known = true;
    mw_check_resolve();
}

const struct mw_carrier *mw_probe_carrier(void)
{
    if (!launch.known) /* so there is one thread: starting another would have allocated */
        learn_launch();
    return launch.carrier.probe ? &launch.carrier : NULL;
}

bool mw_probe_has_option(const char *file)
{
    const int folder = launch.carrier.probe ? mw_sys_open(launch.ledgers, O_PATH) : -1;
    const bool exists = folder >= 0 && mw_syscall(faccessat, folder, file, F_OK) == 0;
    mw_syscall(close, folder);
    return exists;
}

void mw_probe_read_option(const char *file, char *text, size_t size)
{
    static char path[sizeof launch.ledgers + NAME_MAX]; /* only an image's start comes here */
    stpcpy(stpcpy(stpcpy(path, launch.ledgers), "/"), file);
    mw_sys_read_text(path, text, size);
}

static bool open_ledger(void)
{
    char stat[512];
    mw_sys_read_text("/proc/self/stat", stat, sizeof stat);
    struct mw_ledger_header identity = {
        .pid = mw_gate.pid ?: (int)mw_syscall(getpid),
        .parent_pid = (int)mw_syscall(getppid),
        .birth = mw_proc_birth(stat),
        .start_time = mw_now(),
        .forked = launch.images > 0,
        .start_date = launch.date,
        .first_break = (uint64_t)mw_syscall(brk),
        .has_libc_malloc = mw_real.is_libc_malloc,
    };
    memcpy(identity.rank, launch.rank, sizeof identity.rank);
    if (!mw_store_open(launch.ledgers, &identity))
        return false;
    (void)!mw_store_add(MW_SECTION_COMMAND, launch.command, launch.command_size);
    (void)!mw_store_add(MW_SECTION_FOLDER, launch.folder, strlen(launch.folder));
    if (mw_real.program_defines_malloc)
        mw_store_note(MW_TROUBLE_OWN_MALLOC);
    return true;
}

static void start_image(void)
{
    mw_memory_reset();
    mw_threads_reset();
    mw_tallies_reset();
    mw_mappings_reset();
    mw_pools_reset();
    mw_cuda_reset();
    mw_opencl_reset();
    mw_interpreter_reset();
    if (open_ledger() && mw_modules_reset() && mw_rules_reset() && mw_sites_reset() &&
        mw_domains_reset() && mw_blocks_reset() && mw_trails_reset() && mw_failures_reset() &&
        mw_sampling_reset() && mw_check_reset())
        mw_publish(mw_gate.image, ++launch.images);
    else
        mw_poke(mw_gate.stopped, true);
}

MW_NOINLINE bool mw_hook_admit(void)
{
    if (!mw_probe_carrier() || mw_probe_stopped())
        return false;
    enum mw_phase phase = mw_local.phase;
    mw_hook_switch(MW_IN_PROBE);
    if (!mw_acquire(mw_gate.image) && mw_lock(&mw_gate.start_lock)) {
        if (!mw_gate.image && !mw_probe_stopped())
            start_image();
        mw_unlock(&mw_gate.start_lock);
    }
    uint32_t image = mw_acquire(mw_gate.image);
    if (image)
        mw_local = (struct mw_local){.image = image, .phase = MW_IN_PROBE};
    mw_hook_switch(phase);
    return image;
}

void mw_probe_stop(enum mw_trouble reason)
{
    mw_poke(mw_gate.stopped, true);
    mw_publish(mw_gate.image, 0);
    mw_store_note(reason);
}

/* For kernels and sandboxes without MADV_WIPEONFORK. */
static void forget_parent(void)
{
    if (mw_gate.pid == mw_syscall(getpid) ||
        (mw_gate.image && mw_store_header()->pid == mw_syscall(getpid)))
        return; /* an earlier handler has allocated, and this image is the child's own */
    mw_gate.image = mw_gate.start_lock = mw_gate.stopped = 0;
    mw_gate.pid = (int)mw_syscall(getpid);
}

void mw_probe_note_exit(int status)
{
    /* A child of vfork still has its parent's ledger. */
    if (!mw_acquire(mw_gate.image) || mw_store_header()->pid != mw_syscall(getpid))
        return;
    mw_store_header()->exit_status = (uint8_t)status;
    mw_publish(mw_store_header()->has_exit_status, true);
}

static void check_at_exit(void)
{
    mw_check_exit(2); /* exit, and the function that runs its handlers */
}

static void note_exit(int status, void *unused)
{
    (void)unused;
    mw_probe_note_exit(status);
    check_at_exit();
}

/* Starts even a program that never allocates, so that its recording is not empty. */
__attribute__((constructor)) static void probe_loaded(void)
{
    if (mw_hook_enter()) {
        pthread_atfork(NULL, NULL, forget_parent);
        on_exit(note_exit, NULL);
        if (MW_IS_CHECKING)
            at_quick_exit(check_at_exit);
        mw_check_claim_signals();
        mw_interpreter_spare_free_threaded();
        mw_hook_leave();
    }
}

/* Recording goes on after this: other libraries' destructors still free. */
__attribute__((destructor)) static void program_exiting(void)
{
    if (!mw_acquire(mw_gate.image))
        return;
    static char status[4096];
    mw_sys_read_text("/proc/self/status", status, sizeof status);
    struct mw_ledger_header *header = mw_store_header();
    header->exit_resident = mw_proc_size(status, "VmRSS:");
    header->peak_resident = mw_proc_size(status, "VmHWM:");
    mw_publish(header->exit_time, mw_now());
}

/* AddressSanitizer refuses to start unless it is the first library, though it works as ours. */
MW_EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
