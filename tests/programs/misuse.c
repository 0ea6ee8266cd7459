/* One fault, chosen by the argument, for Memcheck and the sanitizers to report. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sys/wait.h>

struct link {
    struct link *next;
    char padding[40];
};

static void *volatile reachable;
static volatile int sink;

static __attribute__((noinline)) void lose_list(void)
{
    struct link *volatile head = malloc(sizeof *head); /* the head */
    head->next = malloc(sizeof *head);
    head->next->next = NULL;
    head = NULL;
}

static __attribute__((noinline)) void lose_text(void)
{
    for (int i = 0; i < 10; i++) {
        char *volatile text = strdup("nineteen characters"); /* the copies */
        text = NULL;
    }
}

static __attribute__((noinline)) void wipe_stack(void)
{
    volatile char room[4096];
    memset((char *)room, 0, sizeof room);
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    const char *fault = argv[1];
    char *volatile block = malloc(16); /* the allocation */
    if (!strcmp(fault, "overflow"))
        block[16] = 1; /* past the end */
    if (!strcmp(fault, "uninitialised") && block[3])
        sink++;
    if (!strcmp(fault, "syscall-param"))
        sink = write(1, block, 8);
    if (!strcmp(fault, "invalid-free"))
        free(block + 4);
    free(block); /* the release */
    if (!strcmp(fault, "use-after-free"))
        sink = block[2]; /* too late */
    if (!strcmp(fault, "double-free"))
        free(block);

    if (!strcmp(fault, "leak") || (!strcmp(fault, "child") && fork() == 0)) {
        lose_list();
        lose_text();
        reachable = malloc(32 << 20);
    }
    if (!strcmp(fault, "thread"))
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    wipe_stack();
    wait(NULL);
    return 0;
}
