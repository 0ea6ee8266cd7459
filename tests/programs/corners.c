/* Errors in forked children and at odd endings, and correct code that a checker could upset. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <malloc.h>
#include <memwhy/annotate.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>

#include "common.h"

#define IS(name) (!strcmp(argv[1], name))

static void *volatile kept;

SITE static void lose(void **place)
{
    *KEEP(place) = malloc(99);
}

SITE static void scrub(void)
{
    for (volatile char room[8192], *at = room; at < room + sizeof room; at++)
        *at = 0;
}

static void ignore(int number)
{
}

static pthread_t worker;
static volatile int is_over;

static void *doze(void *unused)
{
    while (!is_over)
        usleep(20000);
    return unused;
}

static void join_worker(void)
{
    is_over = 1;
    pthread_join(worker, NULL);
}

static void *free_own_handle(void *handle)
{
    pthread_detach(pthread_self());
    free(handle);
    return NULL;
}

int main(int argc, char **argv)
{
    char *block = kept = malloc(50);
    char text[64] = "abcdefghijkl";
    if (IS("parent's free"))
        free(KEEP(block));
    if (strstr(argv[1], "parent's") && fork())
        return wait(NULL), 0;
    if (IS("parent's block"))
        free(KEEP(block)), free(KEEP(block));
    if (IS("parent's free"))
        free(KEEP(block));
    if (IS("parent's child"))
        free(KEEP((char *)malloc(64)) + 16);
    if (IS("after sbrk"))
        sbrk(4096), free(KEEP(block) + 16);
    if (IS("exec"))
        KEEP(block)[50] = 1, KEEP(0), execl("/bin/true", "true", NULL);
    if (IS("strcat"))
        strcat(KEEP(text + 0), KEEP(text + 2));
    if (IS("strncpy"))
        strncpy(KEEP(text + 0), KEEP(text + 8), KEEP(20));
    if (IS("pwritev"))
        pwritev(open("/dev/null", O_WRONLY), &(struct iovec){block, 60}, 1, 0);

    if (IS("protected")) {
        void *stack = valloc(1 << 20);
        mprotect(stack, 4096, PROT_NONE);
        free(stack);
    }
    if (IS("siginterrupt")) {
        struct sigaction action;
        siginterrupt(SIGINT, 1);
        signal(SIGINT, ignore);
        CHECK(!sigaction(SIGINT, NULL, &action) && !(action.sa_flags & SA_RESTART));
    }

    if (IS("quick_exit joins")) {
        pthread_create(&worker, NULL, doze, NULL);
        at_quick_exit(join_worker);
        usleep(50000);
        quick_exit(0);
    }
    if (IS("alarm after the end")) {
        for (int i = 0; i < 500000; i++)
            *(void **)(block = malloc(16)) = kept, kept = block;
        timer_t timer; /* counts CPU time, so it expires during the leak scan */
        timer_create(CLOCK_PROCESS_CPUTIME_ID, NULL, &timer);
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 10000000}, NULL);
        _exit(0);
    }
    if (IS("alarm in a pool")) {
        for (ualarm(20000, 0);; memwhy_note_block_returned("pool", text))
            memwhy_note_block("pool", text, 8, 8);
    }
    for (int i = 0; IS("own handle") && i < 3000; i++) {
        pthread_t *handle = malloc(sizeof *handle);
        pthread_create(handle, NULL, free_own_handle, handle);
    }

    if (IS("grown again")) {
        void **large = malloc(64000);
        lose(large + 7000);
        kept = realloc(realloc(large, 32000), 64000);
    } else if (IS("used again")) {
        free(KEEP(malloc(20 << 20)));
        void **large = malloc(5 << 20);
        lose(large + 500000);
        free(large);
        kept = malloc(5 << 20);
    } else if (IS("SIGPIPE") || IS("quick_exit")) {
        lose((void **)block), *(void *volatile *)block = NULL;
    }
    if (kept != block)
        free(block);
    scrub();
    if (IS("SIGPIPE"))
        raise(SIGPIPE);
    if (IS("quick_exit"))
        quick_exit(0);
    return 0;
}
