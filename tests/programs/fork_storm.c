/* Forks while other threads are in the middle of allocating, mapping and unwinding. */
#include "common.h"

static volatile int done;

HOLDER(target, 1234)

static void *churn(void *unused)
{
    for (long i = 0; !done; i++) {
        free(KEEP(malloc(i % 70000)));
        if (i % 50 == 0)
            munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = 0; i < 150; i++) {
        pid_t pid = fork();
        if (pid == 0)
            _exit(!target() ||
                  mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
        CHECK(exit_status_of(pid) == 0);
    }
    done = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
