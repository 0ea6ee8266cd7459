/* Catches fatal signals, to search for leaks and to record the stack of a bad access. Our handler
 * replaces the default action, and the program is shown SIG_DFL in its place. With --guard it also
 * runs before the program's own handler for SIGSEGV. */
#include <signal.h>

#include "probe/check/exit.h"
#include "probe/check/guard.h"
#include "probe/check/quarantine.h"
#include "probe/check/state.h"
#include "probe/core/stacks.h"
#include "probe/core/sys.h"
#include "probe/start.h"

static const int claimed[] = {SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGABRT, SIGTERM, SIGINT, SIGHUP,
                              SIGQUIT, SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGTRAP};

MW_HOOK(sigaction);
MW_HOOK(signal);
MW_HOOK(__sysv_signal);

static struct sigaction programs_handler; /* behind on_guarded_fault */

static bool is_claimed(int number)
{
    for (size_t i = 0; i < mw_countof(claimed); i++)
        if (claimed[i] == number)
            return mw_probe_init();
    return false;
}

/* A pointer that was read from a freed block is poison, and leads nowhere. */
static bool holds_poison(const ucontext_t *context)
{
    const struct mw_interruption at = mw_interruption_of(context);
    for (size_t i = 0; i < at.register_count; i++)
        if (at.registers[i] >> 32 == MW_POISON_WORD >> 32)
            return true;
    return false;
}

static void note_fault(const siginfo_t *signal, const ucontext_t *context, struct mw_origin origin)
{
    if (!mw_ledger_is_own() || !mw_hook_enter())
        return;
    const uintptr_t address = (uintptr_t)signal->si_addr;
    struct mw_known_block block = {.place =
                                       signal->si_code == SEGV_ACCERR ? MW_ELSEWHERE : MW_UNMAPPED};
    if (mw_is_wild_address_fault(signal) && holds_poison(context))
        block.place = MW_THROUGH_POISON;
    else if (!mw_guard_find(address, &block))
        (void)!mw_quarantine_find(address, &block);
    mw_misuse_note(mw_interruption_of(context).was_writing ? MW_BAD_WRITE : MW_BAD_READ, NULL,
                   mw_site_of_caller(&mw_heap, origin), address, 0, &block);
    mw_hook_leave();
}

static void on_fatal_signal(int number, siginfo_t *signal, void *context)
{
    const bool is_fault = signal->si_code > 0 && (number == SIGSEGV || number == SIGBUS ||
                                                  number == SIGILL || number == SIGFPE);
    if (!is_fault && number != SIGABRT && mw_local.mode != MW_IN_PROGRAM && mw_ledger_is_own() &&
        !__atomic_exchange_n(&mw_deferred_signal, number, __ATOMIC_RELAXED))
        return;
    if (is_fault && number == SIGSEGV)
        note_fault(signal, context, MW_ORIGIN);
    mw_check_end(mw_interruption_of(context));
    real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (!is_fault) /* else the instruction fails again, and a core dump shows it */
        mw_syscall(tgkill, mw_syscall(getpid), mw_syscall(gettid), number);
}

static void on_guarded_fault(int number, siginfo_t *signal, void *context)
{
    const struct sigaction handler = programs_handler;
    if (signal->si_code > 0 && mw_is_guarded((uintptr_t)signal->si_addr))
        note_fault(signal, context, MW_ORIGIN);
    if ((unsigned)handler.sa_flags & SA_RESETHAND)
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    handler.sa_sigaction(number, signal, context);
}

static bool stands_before(int number, sighandler_t handler)
{
    return number == SIGSEGV && mw_checker.guards && handler != SIG_DFL && handler != SIG_IGN;
}

MW_EXPORT int sigaction(int number, const struct sigaction *restrict wanted,
                        struct sigaction *restrict ret)
{
    mw_probe_init();
    if (!is_claimed(number))
        return real_sigaction(number, wanted, ret);
    const struct sigaction behind = programs_handler;
    struct sigaction action = wanted ? *wanted : (struct sigaction){0};
    if (action.sa_handler == SIG_DFL) {
        action = (struct sigaction){.sa_sigaction = on_fatal_signal,
                                    .sa_flags = SA_SIGINFO | SA_RESTART |
                                                (number == SIGSEGV ? SA_ONSTACK : 0)};
    } else if (stands_before(number, action.sa_handler)) {
        programs_handler = action;
        action.sa_sigaction = on_guarded_fault;
        action.sa_flags = (int)((unsigned)action.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    }
    const int result = real_sigaction(number, wanted ? &action : NULL, ret);
    if (result == 0 && ret && ret->sa_sigaction == on_guarded_fault)
        *ret = behind;
    else if (result == 0 && ret && ret->sa_sigaction == on_fatal_signal)
        *ret = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

/* libc chooses the flags, which depend on earlier calls of siginterrupt. */
static sighandler_t set_handler(sighandler_t (*set)(int, sighandler_t), int number,
                                sighandler_t handler)
{
    struct sigaction old;
    struct sigaction now;
    if (!is_claimed(number) || sigaction(number, NULL, &old) != 0)
        return set(number, handler);
    if (set(number, handler) == SIG_ERR)
        return SIG_ERR;
    if (real_sigaction(number, NULL, &now) == 0)
        sigaction(number, &now, NULL);
    return old.sa_handler;
}

MW_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    mw_probe_init();
    return set_handler(real_signal, number, handler);
}

MW_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    mw_probe_init();
    return set_handler(real___sysv_signal, number, handler);
}

__attribute__((constructor)) static void claim_signals(void)
{
    if (!mw_hook_enter())
        return;
    for (size_t i = 0; i < mw_countof(claimed); i++) {
        struct sigaction now;
        if (real_sigaction(claimed[i], NULL, &now) == 0 && now.sa_handler == SIG_DFL)
            sigaction(claimed[i], &now, NULL);
    }
    mw_hook_leave();
}
