/* Two threads take two locks in opposite orders. */
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t journal = PTHREAD_MUTEX_INITIALIZER;

static void *audit(void *unused)
{
    pthread_mutex_lock(&journal);
    usleep(100000);
    pthread_mutex_lock(&accounts);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_mutex_lock(&accounts);
    pthread_create(&thread, NULL, audit, NULL);
    usleep(100000);
    pthread_mutex_lock(&journal);
    return 0;
}
