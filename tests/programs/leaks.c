/* Each function is a program, chosen with -DCASE=name, that leaves blocks behind in its own way. */
#include "common.h"

#include <dirent.h>
#include <dlfcn.h>
#include <locale.h>
#include <malloc.h>
#include <time.h>

struct node {
    struct node *next, *other;
};

static void *volatile kept[8];
static __thread void *volatile own;
static pthread_barrier_t ready;

SITE static struct node *make(size_t size, struct node *next)
{
    struct node *node = KEEP(calloc(1, size));
    node->next = next;
    return KEEP(node);
}

/* Clears dead frames and scratch registers, where memwhy and Valgrind differ on stale pointers. */
SITE static void wipe(void)
{
    char room[8192];
    memset(KEEP((char *)room), 0, sizeof room);
    KEEP((char *)room);
    CLEAR_SCRATCH_REGISTERS();
}

#define PROGRAM(name) SITE static void name(void)

PROGRAM(nothing)
{
    free(make(100, NULL));
}
PROGRAM(plain)
{
    make(100, NULL), kept[0] = make(200, NULL);
}
PROGRAM(empty)
{
    KEEP(malloc(0)), kept[0] = malloc(0), make(16, NULL);
}
PROGRAM(list)
{
    make(32, make(48, make(64, NULL)));
}
PROGRAM(ring)
{
    struct node *last = make(32, NULL);
    last->next = make(32, make(32, last));
}
PROGRAM(self_pointer)
{
    struct node *node = make(40, NULL);
    node->next = node;
}
PROGRAM(shared_child)
{
    struct node *child = make(24, NULL);
    make(32, child), make(48, child);
}
PROGRAM(interior)
{
    kept[0] = (char *)make(100, make(50, NULL)) + 20;
}
PROGRAM(interior_and_start)
{
    kept[1] = make(100, NULL), kept[0] = (char *)kept[1] + 20;
}
PROGRAM(interior_from_lost)
{
    make(32, (void *)((char *)make(64, NULL) + 20));
}
PROGRAM(one_past_the_end)
{
    kept[0] = (char *)make(24, NULL) + 24;
}
PROGRAM(hidden)
{
    kept[0] = (void *)~(uintptr_t)make(64, NULL);
}
PROGRAM(unaligned)
{
    void *block = make(64, NULL);
    memcpy((char *)kept + 3, &block, 8);
}
PROGRAM(only_from_freed)
{
    free(make(4000, make(32, NULL)));
}
PROGRAM(dangling)
{
    free(kept[0] = make(64, NULL)), make(64, NULL);
}
PROGRAM(large)
{
    make(200000, make(32, NULL)), kept[0] = make(3 * MIB, make(48, NULL));
}
PROGRAM(thread_local_)
{
    own = make(72, NULL);
}
PROGRAM(in_libc)
{
    strtok(strdup("one two"), " "), KEEP(strdup("lost"));
}
PROGRAM(streams)
{
    KEEP(fopen("/dev/null", "r")), KEEP(opendir("/")), puts("text");
}

PROGRAM(length_prefix)
{
    uint64_t *block = KEEP(malloc(108));
    *block = 100, kept[0] = block + 1;
    block = KEEP(malloc(108));
    *block = 99, kept[1] = block + 1;
}

PROGRAM(old_string)
{
    uint64_t *block = KEEP(calloc(1, 25 + 40));
    block[0] = 10, block[1] = 40, kept[0] = block + 3;
}

PROGRAM(stale_contents)
{
    for (int i = 0; i < 100000; i++)
        free(make(64, make(32, NULL)));
    for (int i = 0; i < 8; i++)
        kept[i] = malloc(64);
}

PROGRAM(reallocated)
{
    void **table = NULL;
    for (size_t i = 0; i < 5000; i++)
        table = realloc(table, (i + 1) * 8), table[i] = make(16, NULL);
    kept[0] = realloc(table, 4000 * 8);
}

PROGRAM(aligned)
{
    void *block;
    CHECK(!posix_memalign(&block, 4096, 100));
    KEEP(aligned_alloc(64, 128)), kept[0] = memalign(256, 300), KEEP(valloc(10));
}

PROGRAM(in_mapping)
{
    void **pages = mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[0] = make(32, NULL), pages[5 * MIB] = make(48, NULL), pages[MIB] = make(64, NULL);
    munmap(pages + MIB, PAGE);
}

PROGRAM(in_break)
{
    *(void **)sbrk(4096) = make(88, NULL), make(24, NULL);
}

PROGRAM(protected_block)
{
    char *block = kept[0] = valloc(3 * PAGE);
    memset(block, 0, 3 * PAGE);
    *(void **)block = make(32, NULL);
    mprotect(block + PAGE, PAGE, PROT_NONE);
}

PROGRAM(exits_early)
{
    void *volatile local = make(56, NULL);
    make(40, NULL), wipe();
    exit(local == NULL);
}

PROGRAM(skips_handlers)
{
    kept[0] = make(56, NULL), make(40, NULL), wipe(), _exit(0);
}
PROGRAM(crashes)
{
    kept[0] = make(56, NULL), make(40, NULL), wipe(), *(volatile int *)kept[1] = 1;
}
PROGRAM(terminated)
{
    kept[0] = make(56, NULL), make(40, NULL), wipe(), kill(getpid(), SIGTERM);
}

static void tidy_up(void)
{
    free(kept[0]), kept[1] = NULL;
}
PROGRAM(frees_at_exit)
{
    kept[0] = make(56, NULL), kept[1] = make(24, NULL), atexit(tidy_up);
}

static void *work(void *way)
{
    void *volatile local = make(120, NULL);
    own = make(136, NULL), make(152, NULL), wipe();
    pthread_barrier_wait(&ready);
    while (way)
        *(char *)way == 'p' ? pause() : KEEP(0);
    return KEEP(local) ? NULL : way;
}

static pthread_t start(const char *way)
{
    pthread_t thread;
    pthread_barrier_init(&ready, NULL, 2);
    pthread_create(&thread, NULL, work, (void *)way);
    pthread_barrier_wait(&ready);
    return thread;
}

PROGRAM(thread_ended)
{
    pthread_join(start(NULL), NULL);
}
PROGRAM(thread_blocked)
{
    start("pause"), usleep(50000);
}
PROGRAM(thread_running)
{
    start("spin");
}

static __attribute__((noinline)) void lose_bytes(size_t size, int unused)
{
    void *volatile lost = malloc(size);
    lost = NULL;
}
/* The compiler makes a clone of lose_bytes for these arguments, with a suffix on its name. */
PROGRAM(cloned)
{
    lose_bytes(100, 0), lose_bytes(100, 0);
}

int main(void)
{
    CASE();
    wipe();
    return 0;
}
