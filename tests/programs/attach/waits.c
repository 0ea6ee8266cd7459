/* One thread loads a library whose constructor waits until the main thread has read a line. */
#include "../common.h"

#include <dlfcn.h>
#include <semaphore.h>

#ifdef LIBRARY
extern sem_t has_read;

__attribute__((constructor)) static void wait_for_main(void)
{
    puts("ready");
    sem_wait(&has_read);
}
#else
sem_t has_read;

static void *load(void *path)
{
    CHECK(dlopen(path, RTLD_NOW));
    puts("loaded");
    return NULL;
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    pthread_create(&(pthread_t){0}, NULL, load, argv[1]);
    getchar();
    sem_post(&has_read);
    pause();
}
#endif
