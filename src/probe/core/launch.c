#include "probe/core/launch.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "probe/core/linker.h"
#include "probe/core/sys.h"

struct mw_launch mw_launch;

/* Points at argc, argv and the environment as the kernel laid them out. Unlike `environ`, it is
 * set before any library can call malloc. */
extern void *__libc_stack_end;

void mw_launch_read(const char *ledgers)
{
    mw_launch.command_size = 0;
    char *const *word = (char *const *)__libc_stack_end + 1;
    for (; *word; word++) {
        size_t size = mw_min(strlen(*word) + 1, sizeof mw_launch.command - mw_launch.command_size);
        memcpy(mw_launch.command + mw_launch.command_size, *word, size);
        mw_launch.command_size += size;
    }
    if (!mw_linker_is_late())
        ledgers = mw_environment_get(word + 1, MW_LEDGER_VARIABLE);
    if (ledgers && *ledgers && strlen(ledgers) < sizeof mw_launch.ledgers) {
        stpcpy(mw_launch.ledgers, ledgers);
        mw_launch.carrier = (struct mw_carrier){mw_linker_self()->l_name, mw_launch.ledgers};
    }
    stpcpy(mw_launch.rank, mw_environment_rank(word + 1) ?: "");
    mw_syscall(getcwd, mw_launch.folder, sizeof mw_launch.folder - 1);
    mw_launch.date = mw_clock_read(CLOCK_REALTIME);
}

bool mw_probe_has_option(const char *file)
{
    const int folder = mw_launch.carrier.probe ? mw_sys_open(mw_launch.ledgers, O_PATH) : -1;
    const bool exists = folder >= 0 && mw_syscall(faccessat, folder, file, F_OK) == 0;
    mw_syscall(close, folder);
    return exists;
}

void mw_probe_read_option(const char *file, char *text, size_t size)
{
    static char path[sizeof mw_launch.ledgers + NAME_MAX]; /* only an image's start comes here */
    stpcpy(stpcpy(stpcpy(path, mw_launch.ledgers), "/"), file);
    mw_sys_read_text(path, text, size);
}
