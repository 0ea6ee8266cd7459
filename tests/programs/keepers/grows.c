/* Grows in `kept` until memwhy has looked as often as asked. Usage: grows MODE LOOKS
 *   plain, killed   it exits then, or kills itself
 *   waiters         other threads wait in system calls meanwhile, and it prints how many failed
 *   traced          its own child traces it, so that memwhy cannot
 *   orphan          it kills memwhy during a look, and then prints that it has gone on
 *   crowded         it has too many blocks for a look in its first second
 *   steady          it does not grow */
#define _GNU_SOURCE
#include <glob.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct item {
    struct item *next;
    char data[30000];
};

struct item *kept;
void *weights[64];
void *crowd;
static int failures;

/* Each look replaces that file. */
static int count_looks(void)
{
    static struct timespec last;
    static int count;
    glob_t found;
    struct stat status;
    if (glob("*/*.looks", GLOB_PERIOD, NULL, &found) == 0 &&
        stat(found.gl_pathv[0], &status) == 0 && memcmp(&status.st_mtim, &last, sizeof last) != 0)
        last = status.st_mtim, count++;
    globfree(&found);
    return count;
}

static void *wait_in(void *kind)
{
    static char text[1 << 20];
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1000}, sizeof(struct timeval));
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    switch ((long)kind) {
    case 0:
        epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
        break;
    case 1:
        read(ends[0], text, 1);
        break;
    case 2:
        write(ends[0], text, sizeof text);
        break;
    case 3:
        sigtimedwait(&signals, NULL, &(struct timespec){1000});
        break;
    case 4:
        poll(NULL, 0, 1000000);
        break;
    default:
        sleep(1000);
    }
    __atomic_add_fetch(&failures, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void be_traced(void)
{
    int ready[2];
    pipe(ready);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        ptrace(PTRACE_SEIZE, getppid(), 0, 0);
        write(ready[1], "", 1);
        wait(NULL);
        _exit(0);
    }
    read(ready[0], &(char){0}, 1);
}

/* Many blocks make the look long enough to be seen. */
static void kill_memwhy_during_look(void)
{
    char path[64];
    sprintf(path, "/proc/%d/status", getpid());
    const int memwhy = getppid();
    if (fork() == 0) {
        for (char text[4096] = ""; !strstr(text, "tracing stop");) {
            FILE *file = fopen(path, "r");
            text[fread(text, 1, sizeof text - 1, file)] = '\0';
            fclose(file);
        }
        kill(memwhy, SIGKILL);
        _exit(0);
    }
    for (void **last = NULL; getppid() == memwhy; usleep(1000)) {
        for (int i = 0; i < 5000; i++) {
            void **next = malloc(32);
            *next = last;
            last = next;
        }
    }
    puts("went on");
    exit(0);
}

/* One byte each, so that there are many before they add up to growth. */
static void fill_crowd(void)
{
    for (int i = 0; i < 3000000; i++)
        crowd = malloc(1);
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    for (int i = 0; i < 64; i++)
        weights[i] = i ? malloc(16) : malloc(100 << 20);
    for (long kind = 0; !strcmp(mode, "waiters") && kind < 6; kind++)
        pthread_create(&(pthread_t){0}, NULL, wait_in, (void *)kind);
    if (!strcmp(mode, "crowded"))
        fill_crowd();
    if (!strcmp(mode, "traced"))
        be_traced();
    if (!strcmp(mode, "orphan"))
        kill_memwhy_during_look();
    for (int step = 0; step < 600 || count_looks() < atoi(argv[2]); step++) {
        struct item *item = malloc(sizeof *item);
        item->next = kept;
        kept = item;
        if (!strcmp(mode, "steady"))
            free(kept), kept = NULL;
        count_looks();
        usleep(500);
    }
    if (!strcmp(mode, "killed"))
        raise(SIGKILL);
    printf("%d\n", failures);
    return 0;
}
