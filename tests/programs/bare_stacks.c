/* Allocates on two coroutine stacks that lie just below a thread's own, with no guard page between.
 * It then unmaps the middle one, so an unwinder that takes all three for one stack may fault. */
#include "common.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { STACK = 1 << 20 };

HOLDER(target, 1234)

void run_on(void *top, void *(*function)(void));
__asm__("run_on: .cfi_startproc\n" OUTERMOST ON_NEW_STACK ".cfi_endproc");

static void *take_turns(void *stacks)
{
    char *far = (char *)stacks + STACK;
    run_on(far, target);
    run_on(far + STACK, target);
    munmap(far, STACK);
    run_on(far, target);
    return NULL;
}

int main(int argc, char **argv)
{
    char *stacks =
        mmap(NULL, 3 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int status = 0;
    if (!strcmp(argv[1], "thread")) {
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stacks + 2 * STACK, STACK);
        pthread_create(&thread, &attributes, take_turns, stacks);
        pthread_join(thread, NULL);
    } else if (fork()) {
        wait(&status);
    } else {
        take_turns(stacks);
    }
    return status != 0;
}
