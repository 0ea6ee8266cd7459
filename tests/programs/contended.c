/* Never deadlocks, but looks as if it might: threads fight over locks, come and go, and send
 * signals. When its input ends it checks that nothing has gone wrong meanwhile. */
#include "common.h"

#include <sys/epoll.h>

enum { LOCKS = 3, FIGHTERS = 6 };

static pthread_mutex_t locks[LOCKS];
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static volatile int is_over;
static __thread volatile long received;

static void count(int signal)
{
    received++;
}

static void *pass_by(void *seed)
{
    pthread_mutex_lock(&locks[0]);
    pthread_mutex_unlock(&locks[0]);
    return seed;
}

static void *fight(void *seed)
{
    for (unsigned state = (uintptr_t)seed; !is_over;) {
        const int outer = rand_r(&state) % LOCKS;
        const int inner = outer + 1 + rand_r(&state) % 2;
        pthread_mutex_lock(&locks[outer]);
        if (inner < LOCKS)
            pthread_mutex_lock(&locks[inner]);
        (rand_r(&state) % 2 ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&table);
        if (rand_r(&state) % 16 == 0)
            usleep(rand_r(&state) % 300);
        free(KEEP(malloc(rand_r(&state) % 5000)));
        pthread_rwlock_unlock(&table);
        if (inner < LOCKS)
            pthread_mutex_unlock(&locks[inner]);
        pthread_mutex_unlock(&locks[outer]);
        pthread_t visitor;
        if (rand_r(&state) % 64 == 0 && !pthread_create(&visitor, NULL, pass_by, NULL))
            pthread_join(visitor, NULL);
    }
    return NULL;
}

/* Busy half of the time, so memwhy often stops it as it enters epoll_wait. EINTR must not show. */
static void *serve(void *unused)
{
    struct epoll_event event;
    for (const int queue = epoll_create1(0); !is_over;) {
        for (volatile int i = 0; i < 300000; i++)
            ;
        CHECK(epoll_wait(queue, &event, 1, 1) == 0);
    }
    return unused;
}

static void *send_signals(void *unused)
{
    long sent = 0;
    while (!is_over) {
        CHECK(!pthread_kill(pthread_self(), SIGRTMIN) && received == ++sent);
        if (sent % 200 == 0)
            usleep(500);
    }
    return unused;
}

int main(int argc, char **argv)
{
    signal(SIGRTMIN, count);
    pthread_t threads[FIGHTERS + 2];
    for (uintptr_t i = 0; i < FIGHTERS + 2; i++)
        pthread_create(&threads[i], NULL,
                       i < FIGHTERS                 ? fight
                       : i == FIGHTERS && argc == 1 ? serve
                                                    : send_signals,
                       (void *)i);
    puts("ready"), fflush(stdout);
    CHECK(getchar() == EOF && !ferror(stdin));
    is_over = 1;
    for (int i = 0; i < FIGHTERS + 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
