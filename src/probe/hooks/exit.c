/* Records how the process ends. Only its parent learns the exit status, and that need not be
 * memwhy. _exit needs a hook because it skips the handlers; forked Python workers end that way. */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "probe/check/exit.h"
#include "probe/core/hook_table.h"
#include "probe/core/proc.h"
#include "probe/core/sys.h"
#include "probe/start.h"

MW_HOOK(_exit);
MW_HOOK(quick_exit);
MW_HOOK_ROW(_Exit, "_Exit");

static void note_status(int status)
{
    mw_probe_init();
    if (!mw_ledger_is_own())
        return;
    mw_header->exit_status = (uint8_t)status;
    /* Publishes the status, as `exit_time` does the figures before it. */
    mw_publish(mw_header->has_exit_status, true);
}

MW_EXPORT void _exit(int status)
{
    note_status(status);
    if (MW_IS_CHECKING)
        mw_check_exit(0);
    real__exit(status);
    __builtin_unreachable();
}

MW_EXPORT __typeof__(_exit) _Exit __attribute__((alias("_exit"), noreturn, nothrow, leaf));

MW_EXPORT void quick_exit(int status)
{
    note_status(status);
    real_quick_exit(status);
    __builtin_unreachable();
}

static void check_at_exit(void)
{
    if (MW_IS_CHECKING)
        mw_check_exit(2); /* exit, and the function that runs its handlers */
}

static void note_exit(int status, void *unused MW_UNUSED)
{
    note_status(status);
    check_at_exit();
}

void mw_watch_for_exit(void)
{
    on_exit(note_exit, NULL);
    if (MW_IS_CHECKING)
        at_quick_exit(check_at_exit);
}

__attribute__((constructor)) static void probe_loaded(void)
{
    if (mw_hook_enter()) {
        mw_watch_for_exit();
        mw_hook_leave();
    }
}

/* Recording goes on after this: other libraries' destructors still free. */
__attribute__((destructor)) static void program_exiting(void)
{
    if (!mw_acquire(mw_gate.image))
        return;
    static char status[4096];
    if (mw_hook_enter()) {
        mw_proc_read(MW_PROC_STATUS, status, sizeof status);
        mw_hook_leave();
    }
    struct mw_ledger_header *header = mw_header;
    header->exit_resident = mw_proc_size(status, "VmRSS:");
    header->peak_resident = mw_proc_size(status, "VmHWM:");
    mw_publish(header->exit_time, mw_now());
}
