/* A fast timer interrupts the hooks, and its handler maps memory. */
#include "common.h"

#include <sys/time.h>

#include "many_stacks.h"

HOLDER(target, 1234)

static void handler(int number)
{
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static void *work(void *unused)
{
    for (int i = 0; i < 300000; i++)
        free(KEEP(malloc(i % 50000)));
    fan_out(KEEP(13));
    return unused;
}

int main(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    pthread_join(thread, NULL);
    return !target();
}
