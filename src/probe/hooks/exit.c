/* A process that skips exit's handlers, as a forked Python worker does. */
#include "probe/check/check.h"
#include "probe/probe.h"
#include "probe/real.h"

MW_EXPORT void _exit(int status)
{
    mw_probe_carrier();
    mw_probe_note_exit(status);
    mw_check_exit(0);
    mw_real._exit(status);
    __builtin_unreachable();
}

MW_EXPORT __typeof__(_exit) _Exit __attribute__((alias("_exit"), noreturn, nothrow, leaf));

MW_EXPORT void quick_exit(int status)
{
    mw_probe_carrier();
    mw_probe_note_exit(status);
    mw_real.quick_exit(status);
    __builtin_unreachable();
}
