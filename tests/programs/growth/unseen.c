// Leaks that never pass through malloc. The argument chooses one.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
static void *work(void *a)
{
    volatile char used[400000];
    memset((char *)used, 1, sizeof used);
    return a;
}
static void fill_a_file(const char *folder, int number)
{
    static const char bytes[400000] = {1};
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", folder, number);
    const int fd = *folder ? creat(path, 0600) : memfd_create("x", 0);
    write(fd, bytes, sizeof bytes);
    if (*folder)
        close(fd);
}

static char pool[200000000];
static pthread_t slot;

static void *clear_own_slot(void *unused)
{
    slot = (pthread_t)-1;
    return unused;
}

static void attach_a_segment(void)
{
    const int id = shmget(IPC_PRIVATE, 400000, 0600);
    memset(shmat(id, NULL, 0), 1, 400000);
    shmctl(id, IPC_RMID, NULL);
}

// A child writes to 200 MB of its parent's, with or without an allocation call of its own.
static int copy_in_a_child(int allocates)
{
    char *volatile table = memset(malloc(200000000), 1, 200000000);
    if (fork())
        return wait(NULL) < 0;
    void *volatile block = allocates ? malloc(1) : NULL;
    for (int i = 0; i < 500; i++, usleep(4000))
        memset(table + i * 400000, 2, 400000);
    _exit(0);
}

int main(int argc, char **argv)
{
    char *block = NULL;
    pthread_attr_t detached;
    pthread_attr_init(&detached);
    pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
    if (!strcmp(argv[1], "copies") || !strcmp(argv[1], "idle fork"))
        return copy_in_a_child(!strcmp(argv[1], "copies"));
    for (int i = 0; i < 500; i++, usleep(4000)) {
        pthread_t t;
        int fd;
        if (!strcmp(argv[1], "sbrk"))
            memset(sbrk(400000), 1, 400000);
        if (!strcmp(argv[1], "threads") && pthread_create(&t, 0, work, 0))
            return 1; // never joined
        if (!strcmp(argv[1], "joined") &&
            (pthread_create(&t, 0, work, 0) || (i % 2 ? pthread_join(t, 0) : pthread_detach(t))))
            return 1;
        if (!strcmp(argv[1], "static"))
            memset(pool + i * 400000, 1, 400000);
        if (!strcmp(argv[1], "one block"))
            memset((block = block ?: malloc(sizeof pool)) + i * 400000, 1, 400000);
        if (!strcmp(argv[1], "device"))
            mmap(0, 400000, 1, MAP_SHARED, fd = open("/dev/zero", O_RDWR), 0), close(fd);
        if (!strcmp(argv[1], "cleared ids"))
            pthread_create(&slot, &detached, clear_own_slot, 0);
        if (!strcmp(argv[1], "segments"))
            attach_a_segment();
        if (!strcmp(argv[1], "files"))
            fill_a_file(argv[2], i);
        if (!strcmp(argv[1], "raw"))
            memset((void *)syscall(SYS_mmap, 0, 400000, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
                   400000);
        if (!strcmp(argv[1], "memfd") && !ftruncate(fd = memfd_create("x", 0), 400000))
            memset(mmap(0, 400000, 3, MAP_SHARED, fd, 0), 1, 400000), close(fd);
    }
}
