/* Ends while threads with every signal blocked allocate, hold blocks in flight, and sleep. */
#include "common.h"

#include <poll.h>

static void *work(void *sleeps)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    void *volatile slots[64] = {0};
    if (sleeps)
        CHECK(poll(NULL, 0, -1) >= 0);
    for (unsigned state = 1;;) {
        const int at = rand_r(&state) % 64;
        slots[at] = realloc(slots[at], 1 + rand_r(&state) % 40000);
    }
}

int main(int argc, char **argv)
{
    for (uintptr_t i = 0; i < 6; i++)
        pthread_create(&(pthread_t){0}, NULL, work, (void *)(i % 2));
    usleep(30000);
    puts("done");
    if (argc > 1) {
        fflush(stdout);
        alarm(60);
        if (!fork())
            usleep(20000), kill(getppid(), SIGTERM), _exit(0);
        for (;;)
            free(KEEP(malloc(100)));
    }
}
