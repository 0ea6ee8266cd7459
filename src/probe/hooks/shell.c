/* system and popen start their shell from inside glibc, with `environ` as it is. If the program
 * has taken our variables out, changing `environ` under its other threads is not safe, so the
 * command is wrapped in one that sets them and starts the shell again. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probe/core/hook_table.h"
#include "probe/core/sys.h"
#include "probe/hooks/handover.h"
#include "probe/start.h"

MW_HOOK(system);
MW_HOOK(popen);

/* The kernel's limit on one argument. */
enum { WRAPPED_SIZE = 128 << 10 };

/* Returns NULL, now or later, once the text does not fit before `end`. */
static char *append(char *at, const char *end, const char *text, bool quoted)
{
    for (; at && *text; text++) {
        if (end - at < (ptrdiff_t)sizeof "'\\''")
            return NULL;
        if (quoted && *text == '\'')
            at = stpcpy(at, "'\\'");
        *at++ = *text;
    }
    return at;
}

/* A probe that the shell cannot use would complain, or get it killed by a seccomp filter. Other
 * threads may be reading either environment, so the copy stays. */
static void take_probe_out(const struct mw_handover *plan)
{
    char **room = mw_sys_map(plan->room * sizeof *room);
    /* The program's other threads may be reading `environ`, so the array is whole first. */
    if (room)
        mw_publish(environ,
                   mw_environment_rewrite(environ, &plan->carrier, plan->with_probe, room));
}

/* Returns NULL if the command can, or must, run as it is. */
static char *wrap(const char *command)
{
    const struct mw_handover plan =
        command ? mw_plan_handover("/bin/sh", MW_AS_GIVEN, environ) : (struct mw_handover){0};
    const struct mw_carrier *carrier = &plan.carrier;
    if (plan.room && mw_environment_carries(environ, mw_probe_init()))
        take_probe_out(&plan);
    if (!plan.with_probe || mw_environment_carries(environ, carrier))
        return NULL;
    char *wrapped = mw_sys_map(WRAPPED_SIZE);
    const char *const parts[] = {
        "export LD_PRELOAD='",
        carrier->probe,
        ("'\"${LD_PRELOAD:+:$LD_PRELOAD}\" " MW_LEDGER_VARIABLE "='"),
        carrier->ledgers,
        "'; exec /bin/sh -c '",
        command,
        "' sh",
    };
    char *at = wrapped;
    for (size_t i = 0; at && i < mw_countof(parts); i++)
        at = append(at, wrapped + WRAPPED_SIZE, parts[i], i % 2);
    if (wrapped && !at)
        mw_syscall(munmap, wrapped, WRAPPED_SIZE);
    return at ? wrapped : NULL;
}

static void release(char **wrapped)
{
    if (*wrapped)
        mw_syscall(munmap, *wrapped, WRAPPED_SIZE);
}

MW_EXPORT int system(const char *command)
{
    __attribute__((cleanup(release))) char *wrapped = wrap(command);
    return real_system(wrapped ?: command);
}

MW_EXPORT FILE *popen(const char *command, const char *mode)
{
    __attribute__((cleanup(release))) char *wrapped = wrap(command);
    return real_popen(wrapped ?: command, mode);
}
