/* A library that calls back into Python while it holds its lock. */
#include <pthread.h>

static pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int locked;

void driver_notify(void (*callback)(void), volatile int *may_go)
{
    pthread_mutex_lock(&driver_lock);
    locked = 1;
    while (!*may_go)
        ;
    callback(); /* wants the GIL */
    pthread_mutex_unlock(&driver_lock);
}

void driver_submit(volatile int *may_go)
{
    *may_go = 1;
    pthread_mutex_lock(&driver_lock); /* wants the lock */
    pthread_mutex_unlock(&driver_lock);
}

int driver_is_locked(void)
{
    return locked;
}
