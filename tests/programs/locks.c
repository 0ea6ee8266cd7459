/* Waits in the way that the argument names, having printed "ready". */
#include "common.h"

#include <fcntl.h>
#include <link.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <threads.h>

static pthread_mutex_t first, second, third;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both;
static sem_t tickets;
static FILE *stream;
static const char *way;
static pthread_t main_thread;

#define IS(name) (!strcmp(way, name))

static pthread_t start(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, work, argument));
    return thread;
}

static void make(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, strstr(way, "recursive") ? PTHREAD_MUTEX_RECURSIVE
                                     : IS("checking")         ? PTHREAD_MUTEX_ERRORCHECK
                                     : IS("adaptive")         ? PTHREAD_MUTEX_ADAPTIVE_NP
                                                              : PTHREAD_MUTEX_DEFAULT);
    if (strstr(way, "robust"))
        pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    if (strstr(way, "inheriting"))
        pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    if (strstr(way, "shared"))
        pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(mutex, &kind);
}

SITE static int in_callback(struct dl_phdr_info *info, size_t size, void *unused)
{
    pthread_barrier_wait(&both);
    return pthread_mutex_lock(&first);
}

SITE static int look_on(struct dl_phdr_info *info, size_t size, void *unused)
{
    return 1;
}

/* Takes the lock that the main thread will want, then waits for the main thread's lock. */
SITE static void *partner(void *unused)
{
    if (IS("loader"))
        dl_iterate_phdr(in_callback, NULL);
    else if (IS("writer") || IS("reader"))
        pthread_rwlock_wrlock(&table);
    else if (IS("readers"))
        pthread_rwlock_rdlock(&table);
    else if (IS("stdio"))
        flockfile(stream);
    else
        pthread_mutex_lock(&second);
    if (IS("signalled"))
        sighold(SIGALRM);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(IS("three") ? &third : &first); /* the partner waits */
    return KEEP(unused);
}

SITE static void *link_up(void *unused)
{
    pthread_mutex_lock(&third);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&first);
    return KEEP(unused);
}

SITE static void *take(void *mutex)
{
    pthread_mutex_lock(mutex); /* it is taken */
    return KEEP(mutex);
}

static void *take_twice(void *mutex)
{
    return take(take(mutex));
}

SITE static void *hold(void *mutex)
{
    pthread_mutex_lock(mutex);
    pthread_barrier_wait(&both);
    for (;;)
        pause(); /* the holder rests */
}

SITE static void *spin(void *unused)
{
    for (;;)
        KEEP(unused); /* it spins */
}

SITE static void *await_change(void *unused)
{
    pthread_mutex_lock(&third);
    for (;;)
        pthread_cond_wait(&changed, &third);
}

SITE static void *await_ticket(void *unused)
{
    while (sem_wait(&tickets))
        ;
    return unused;
}

SITE static void *await_input(void *unused)
{
    int ends[2];
    CHECK(!pipe(ends) && read(ends[0], ends, 1) > 0);
    return unused;
}

SITE static void *await_room(void *unused)
{
    static char text[4 << 20]; /* more than a pipe holds with pages of any size */
    int ends[2];
    CHECK(!pipe(ends) && write(ends[1], text, sizeof text) == sizeof text);
    return unused;
}

SITE static void *await_event(void *unused)
{
    struct epoll_event event;
    CHECK(epoll_wait(epoll_create1(0), &event, 1, -1) >= 0);
    return unused;
}

SITE static void *await_child(void *unused)
{
    if (!fork())
        pause();
    wait(NULL);
    return unused;
}

SITE static void *join_main(void *unused)
{
    pthread_join(main_thread, NULL);
    return KEEP(unused);
}

static void ignore(int signal)
{
}

static void lock_again(int signal)
{
    take(&first);
    KEEP(signal);
}

static void in_pair(void)
{
    pthread_barrier_init(&both, NULL, IS("three") ? 3 : 2);
    pthread_mutex_lock(&first);
    pthread_t other = start(partner, NULL);
    if (IS("three"))
        start(link_up, NULL);
    pthread_barrier_wait(&both);
    if (IS("signalled")) {
        signal(SIGALRM, ignore);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL);
    }
    for (int i = 0; IS("crowd") && i < 1000; i++)
        start(i % 2 ? take : await_ticket, &first);
    if (IS("busy"))
        start(spin, NULL);
    puts("ready");
    /* memwhy counts a wait as endless if its timeout is 10 seconds or more away. */
    while (IS("retrying") || IS("timed"))
        pthread_mutex_timedlock(&second, &(struct timespec){time(NULL) + (IS("timed") ? 3600 : 9)});
    if (IS("loader"))
        dl_iterate_phdr(look_on, NULL);
    else if (IS("writer") || IS("readers"))
        pthread_rwlock_wrlock(&table);
    else if (IS("reader"))
        pthread_rwlock_rdlock(&table);
    else if (IS("stdio"))
        fputs("text", stream);
    else if (IS("join"))
        pthread_join(other, NULL);
    else if (IS("c11"))
        mtx_lock((mtx_t *)&second);
    else
        pthread_mutex_lock(&second); /* the main thread waits */
    KEEP(other);
}

static void in_two_processes(void)
{
    struct {
        pthread_mutex_t locks[2];
        volatile int held[2];
    } *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    make(&shared->locks[0]), make(&shared->locks[1]);
    const int own = !fork();
    take(&shared->locks[own]);
    for (shared->held[own] = 1; !shared->held[!own];)
        ;
    if (own)
        puts("ready");
    take(&shared->locks[!own]);
}

static pthread_rwlock_t fair = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void *write_fairly(void *unused)
{
    return (void *)(long)pthread_rwlock_wrlock(&fair);
}

static void read_behind_a_writer(void)
{
    pthread_rwlock_rdlock(&fair);
    start(write_fairly, NULL);
    while (!pthread_rwlock_tryrdlock(&fair))
        pthread_rwlock_unlock(&fair);
    puts("ready");
    pthread_rwlock_rdlock(&fair);
}

static int shared_file;

static void *read_into(void *page)
{
    return (void *)read(shared_file, page, 100);
}

/* One read holds the lock on the file's position while it waits for a page that never comes. A
 * second read of that file then sleeps uninterruptibly, in state D. */
static void read_for_ever(void)
{
    const int faults = syscall(SYS_userfaultfd, 0);
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct uffdio_register range = {{(long)page, PAGE}, UFFDIO_REGISTER_MODE_MISSING};
    struct uffd_msg fault;
    puts("ready");
    if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API}) ||
        ioctl(faults, UFFDIO_REGISTER, &range))
        exit(0);
    shared_file = open("/proc/self/exe", O_RDONLY);
    start(read_into, page);
    CHECK(read(faults, &fault, sizeof fault) > 0);
    puts("stuck");
    read_into(&fault);
}

int main(int argc, char **argv)
{
    way = argv[1];
    main_thread = pthread_self();
    setlinebuf(stdout);
    stream = fopen("/dev/null", "w");
    make(&first), make(&second), make(&third);
    sem_init(&tickets, 0, 0);
    pthread_barrier_init(&both, NULL, 2);
    if (strstr(way, "self")) {
        signal(SIGUSR1, lock_again);
        take(&first), puts("ready"), raise(SIGUSR1);
    } else if (IS("joins")) {
        pthread_t other = start(join_main, NULL);
        puts("ready"), pthread_join(other, NULL);
    } else if (strstr(way, "ended")) {
        pthread_join(start(take, &first), NULL);
        puts("ready"), take(&first);
    } else if (IS("main left")) {
        take(&first), start(take, &first), puts("ready"), pthread_exit(NULL);
    } else if (IS("fork")) {
        start(hold, &first), pthread_barrier_wait(&both);
        if (!fork())
            puts("ready"), take(&first);
        wait(NULL);
    } else if (IS("daemon")) { /* the forking thread holds the lock, also in the child */
        take(&first);
        if (fork())
            _exit(0);
        start(take, &first), puts("ready"), printf("%d\n", getpid()), pause();
    } else if (IS("orphan")) {
        if (!fork())
            fork() ? _exit(0) : in_pair();
        for (;;)
            pause();
    } else if (IS("shared robust")) {
        pthread_mutex_t *lock = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        make(lock);
        if (!fork())
            take(lock), pause();
        while (!*(volatile int *)lock)
            ;
        puts("ready"), take(lock);
    } else if (IS("spin lock")) {
        pthread_spinlock_t lock;
        pthread_spin_init(&lock, 0), pthread_spin_lock(&lock), puts("ready"),
            pthread_spin_lock(&lock);
    } else if (IS("holder asleep")) {
        take(&first), start(take, &first), start(await_event, NULL), puts("ready"),
            await_ticket(NULL);
    } else if (IS("two cycles")) {
        start(take_twice, &first), start(take_twice, &second), puts("ready"), pause();
    } else if (IS("writing")) {
        for (puts("ready");; usleep(10000))
            fputs("text", stream), fflush(stream);
    } else if (IS("shared")) {
        in_two_processes();
    } else if (IS("queue")) {
        start(hold, &first), pthread_barrier_wait(&both);
        start(hold, &second), pthread_barrier_wait(&both);
        start(take, &second), start(take, &first), start(take, &first);
        puts("ready"), take(&first);
    } else if (IS("idle")) {
        start(await_change, NULL), start(await_ticket, NULL), start(await_input, NULL);
        start(await_room, NULL), start(await_event, NULL), start(await_child, NULL);
        puts("ready"), pause();
    } else if (IS("behind a writer")) {
        read_behind_a_writer();
    } else if (IS("in the kernel")) {
        read_for_ever();
    } else if (IS("polling")) {
        puts("ready"), poll(NULL, 0, -1);
    } else if (IS("forgotten")) {
        puts("ready"), await_change(NULL);
    } else if (IS("spinning")) {
        puts("ready"), spin(NULL);
    } else if (IS("vfork")) {
        puts("ready");
        if (!vfork())
            pause();
    } else {
        in_pair();
    }
    return 1;
}
