/* Allocates on stacks that come and go, one of which was switched to without unwind data. */
#include "common.h"

#include <ucontext.h>

enum { STACK = 64 << 10 };

static ucontext_t outside, inside;

HOLDER(target, 1234)
HOLDER(passing, 99)

static void coroutine(void)
{
    for (;;) {
        free(passing());
        swapcontext(&inside, &outside);
    }
}

static void on_bare_stack(void)
{
    KEEP(target());
}

/* Its unwind data claims a frame that would end beyond the new stack. */
void run_on(void *top, void (*function)(void));
__asm__(".type run_on, @function\n"
        "run_on: .cfi_startproc\n" FALSE_FRAME ON_NEW_STACK ".cfi_endproc\n"
        ".size run_on, .-run_on");

static char *new_stack(void)
{
    char *stack = mmap(NULL, 2 * STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(stack, STACK, PROT_READ | PROT_WRITE) == 0);
    return stack;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 200; i++) {
        getcontext(&inside);
        inside.uc_stack = (stack_t){.ss_sp = new_stack(), .ss_size = STACK};
        makecontext(&inside, coroutine, 0);
        for (int turn = 0; turn < 10; turn++) {
            swapcontext(&outside, &inside);
            free(passing());
        }
        munmap(inside.uc_stack.ss_sp, 2 * STACK);
    }
    if (argc == 1)
        run_on(new_stack() + STACK, on_bare_stack);
    return 0;
}
