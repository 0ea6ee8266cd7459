/* Allocates in handlers, on the same stack and on another, and jumps out of one. */
#include "common.h"

#include <setjmp.h>

static sigjmp_buf escape;

HOLDER(target, 617)

static void handler(int number)
{
    target();
    if (number == SIGUSR2)
        siglongjmp(escape, 1);
}

SITE static void interrupted(int number)
{
    KEEP(raise(number));
}

int main(void)
{
    static char other[64 << 10];
    sigaltstack(&(stack_t){.ss_sp = other, .ss_size = sizeof other}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted(SIGUSR1);
    if (!sigsetjmp(escape, 1))
        interrupted(SIGUSR2);
    return 0;
}
