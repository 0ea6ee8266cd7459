/* A program for memwhy to attach to. It works in the way that argv[1] names, checks every result,
 * and says "ready". A line on its input ends it, or SIGUSR1 if its only thread is busy. It then
 * prints how much went wrong. */
#include "../common.h"

#include <dlfcn.h>
#include <poll.h>
#include <sys/epoll.h>
#include <time.h>

static volatile int is_done;
static long faults;
static const char *plugin;
void *volatile kept[1 << 16];

#define EXPECT(condition)                                                                          \
    ((condition) ? 0 : (fprintf(stderr, "line %d, errno %d\n", __LINE__, errno), faults++))

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *allocate(void *seed)
{
    unsigned state = (unsigned)(uintptr_t)seed;
    struct {
        unsigned char *bytes;
        size_t size;
    } slots[256] = {0};
    while (!is_done) {
        const unsigned number = rand_r(&state), at = number % 256;
        for (size_t i = 0; i < slots[at].size; i += 7)
            EXPECT(slots[at].bytes[i] == at);
        const size_t size = 1 + (number >> 8) % (number >> 20 ? 300 : 200000);
        if (number >> 8 & 1) {
            slots[at].bytes = realloc(slots[at].bytes, size);
        } else {
            free(slots[at].bytes);
            slots[at].bytes = number >> 9 & 1 ? malloc(size) : calloc(1, size);
        }
        memset(slots[at].bytes, at, slots[at].size = size);
    }
    return NULL;
}

/* Its sums live only in registers. errno and a pending dlerror must survive too. */
WITH_WIDE_VECTORS static void *compute(void *unused)
{
    long double wide = 0;
    long count = 0;
    const stack_t signal_stack = {malloc(1 << 16), 0, 1 << 16};
    sigaltstack(&signal_stack, NULL);
    dlopen("no-such-library.so", RTLD_NOW);
    errno = 12345;
    typedef double four __attribute__((vector_size(32)));
    four sums = {0};
    FILL_PREDICATE();
    for (; !is_done; count++, wide += 1)
        sums += (four){1, 2, 3, 4};
    EXPECT(HAS_KEPT_PREDICATE());
    EXPECT(sums[0] == count && sums[3] == 4.0 * count && wide == count);
    EXPECT(*(volatile int *)&errno == 12345);
    const char *message = dlerror();
    EXPECT(message ? !!strstr(message, "no-such-library") : !!getenv("MAY_LOSE_DLERROR"));
    stack_t after;
    sigset_t mask = {0};
    sigaltstack(NULL, &after);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    EXPECT(after.ss_sp == signal_stack.ss_sp && sigisemptyset(&mask));
    return NULL;
}

static void *load(void *unused)
{
    for (long count = 0; !is_done; count++) {
        void *library = dlopen(plugin, RTLD_NOW);
        long *(*box)(long) = dlsym(library, "box");
        long *boxed = box(count);
        EXPECT(*boxed == count);
        free(boxed);
        EXPECT(dlclose(library) == 0);
    }
    return NULL;
}

static void *leak_in_plugin(void *unused)
{
    while (access("go", F_OK) != 0)
        usleep(1000);
    long *(*box)(long) = dlsym(dlopen(plugin, RTLD_LAZY), "box");
    for (int i = 0; i < 1000; i++)
        kept[i] = box(i);
    puts("loaded");
    return NULL;
}

static void *leak(void *unused)
{
    for (size_t at = 0; !is_done && at < 8192; usleep(1000))
        kept[at++] = memset(malloc(50000), 1, 50000); // leaks here
    return NULL;
}

/* A cache that is full before memwhy comes. */
static void *replace(void *unused)
{
    for (size_t at = 0; !is_done; usleep(1000), at = (at + 1) % 4000) {
        free(kept[at]);
        kept[at] = memset(malloc(20000), 1, 20000);
    }
    return NULL;
}

static void *fork_often(void *unused)
{
    for (; !is_done; usleep(20000)) {
        const pid_t child = fork();
        if (child == 0) {
            for (int i = 0; i < 1000; i++)
                kept[i] = malloc(1000);
            _exit(7);
        }
        int status;
        EXPECT(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
    }
    return NULL;
}

static void *in_read(void *unused)
{
    EXPECT(read(STDIN_FILENO, &(char){0}, 1) == 1);
    return NULL;
}

static void *in_epoll(void *unused)
{
    const int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){EPOLLIN});
    EXPECT(epoll_wait(set, &(struct epoll_event){0}, 1, -1) == 1);
    return NULL;
}

static int has_input(void)
{
    struct pollfd input = {STDIN_FILENO, POLLIN};
    while (poll(&input, 1, 0) < 0)
        ;
    return input.revents;
}

static void *in_sleep(void *unused)
{
    while (!has_input()) {
        const double start = now();
        EXPECT(nanosleep(&(struct timespec){0, 300000000}, NULL) == 0);
        EXPECT(now() - start >= 0.3);
    }
    return NULL;
}

static void finish(int number)
{
    is_done = 1;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
        int threads; /* 0 if it waits in the main one */
    } modes[] = {
        {"allocate", allocate, 3},     {"compute", compute}, {"dlopen", load},
        {"plugin", leak_in_plugin, 1}, {"leak", leak, 1},    {"cache", replace, 1},
        {"fork", fork_often, 1},       {"read", in_read},    {"epoll", in_epoll},
        {"sleep", in_sleep},
    };
    size_t mode = 0;
    while (strcmp(modes[mode].name, argv[1]))
        mode++;
    plugin = argv[2];
    setlinebuf(stdout);
    for (int i = 0; modes[mode].run == replace && i < 4000; i++)
        kept[i] = memset(malloc(20000), 1, 20000);
    pthread_t threads[3];
    for (long i = 0; i < modes[mode].threads; i++)
        pthread_create(&threads[i], NULL, modes[mode].run, (void *)(i + 1));
    signal(SIGUSR1, finish);
    puts("ready");
    if (modes[mode].threads)
        in_read(NULL);
    else
        modes[mode].run(NULL);
    is_done = 1;
    for (int i = 0; i < modes[mode].threads; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", faults);
    return 0;
}
