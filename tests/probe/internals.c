/* Drives the probe's core directly, without hooks, into moments that a program hits only by chance.
 * Usage: probe-internals CASE. It keeps its ledger in the current folder. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/core/failure.h"
#include "probe/core/lock.h"
#include "probe/core/tally.h"

#define expect(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))

static __attribute__((noreturn)) void give_up(int line, const char *condition)
{
    fprintf(stderr, "line %d: expected %s\n", line, condition);
    _exit(1);
}

static uint32_t new_site(void)
{
    uint32_t site;
    expect(mw_site_create(MW_UNNAMED_NODE, mw_heap.id, &site));
    return site;
}

/* The site with its delta added, as a reader would find it if the process were killed now. */
static struct mw_ledger_site as_read(const struct mw_tally *tally, uint32_t id)
{
    struct mw_ledger_site site = *mw_site_at(id);
    const struct mw_ledger_delta *delta = mw_tally_delta(tally, id);
    if (delta->site == id) {
        site.bytes += delta->bytes;
        site.blocks += delta->blocks;
        site.calls += delta->calls;
        site.allocated += delta->allocated;
    }
    return site;
}

static bool is_at_most(struct mw_ledger_site site, int64_t bytes, int64_t blocks)
{
    return site.bytes <= bytes && site.allocated <= (uint64_t)bytes && site.blocks <= blocks &&
           site.calls <= (uint64_t)blocks;
}

/* A child makes one site evict another's delta, an instruction at a time. */
static void flush(void)
{
    struct mw_tally *tally = mw_local.tally = mw_tally_acquire(&mw_heap);
    expect(tally);
    tally->mask = 0; /* so that all sites share one delta */
    const uint32_t old = new_site();
    const uint32_t next = new_site();
    /* A site's first calls are flushed at once, so go on until one stays in the delta. */
    int64_t calls = 0;
    for (; !tally->deltas->calls; calls++)
        mw_tally_apply(&mw_heap, tally, old, mw_allocation(10));

    const pid_t child = fork();
    if (!child) {
        expect(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
        raise(SIGSTOP);
        mw_tally_apply(&mw_heap, tally, next, mw_allocation(10));
        _exit(0);
    }
    int status;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        expect(ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL) == 0);
        expect(is_at_most(as_read(tally, old), 10 * calls, calls));
        expect(is_at_most(as_read(tally, next), 10, 1));
        expect(ptrace(PTRACE_SINGLESTEP, child, 0, 0) == 0);
    }
    expect(status == 0 && as_read(tally, old).bytes == 10 * calls &&
           as_read(tally, next).bytes == 10);
}

static struct {
    struct mw_ledger_failures *ledger;
    uint32_t site;
    sem_t may_fail;
    sem_t has_failed_or_waits;
} rival;

__typeof__(mw_lock_wait) __real_mw_lock_wait, __wrap_mw_lock_wait;

bool __wrap_mw_lock_wait(uint32_t *lock, enum mw_lock_rank rank)
{
    sem_post(&rival.has_failed_or_waits);
    return __real_mw_lock_wait(lock, rank);
}

static void *fail_when_told(void *unused)
{
    sem_wait(&rival.may_fail);
    mw_failure_note(&mw_heap, rival.site, 200);
    sem_post(&rival.has_failed_or_waits);
    return unused;
}

static void protect_latest(int protection)
{
    const uintptr_t page = mw_page_start((uintptr_t)&rival.ledger->latest.was_retried);
    mprotect((void *)page, mw_page_size(), protection);
}

static void let_rival_run(int number MW_UNUSED)
{
    protect_latest(PROT_READ | PROT_WRITE);
    sem_post(&rival.may_fail);
    sem_wait(&rival.has_failed_or_waits);
}

/* A fault holds this thread just before it marks its failure as retried. Another fails meanwhile.
 */
static void retry(void)
{
    struct mw_ledger_section *section = (void *)((char *)mw_header + mw_header->used);
    expect(mw_failures_reset() && section->tag == MW_SECTION_FAILURES);
    rival.ledger = (void *)(section + 1);
    rival.site = new_site();
    sem_init(&rival.may_fail, 0, 0);
    sem_init(&rival.has_failed_or_waits, 0, 0);
    pthread_t thread;
    expect(pthread_create(&thread, NULL, fail_when_told, NULL) == 0);

    const uint32_t site = new_site();
    mw_failure_note(&mw_heap, site, 100);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = let_rival_run}, NULL);
    protect_latest(PROT_READ);
    mw_failure_consider_retry(&mw_heap, site, 100);
    pthread_join(thread, NULL);

    expect(rival.ledger->latest.site == rival.site && !rival.ledger->latest.was_retried);
    expect(rival.ledger->first.site == site && rival.ledger->first.was_retried);
    expect(mw_heap.awaits_retry);
}

static void nest(enum mw_lock_rank outer, enum mw_lock_rank inner)
{
    uint32_t locks[2] = {0};
    expect(mw_lock(&locks[0], outer) && mw_lock(&locks[1], inner));
    mw_unlock(&locks[1]);
    mw_unlock(&locks[0]);
}

int main(int argc, char **argv)
{
    expect(argc == 2);
    expect(mw_store_open(".", &(struct mw_ledger_header){.pid = getpid()}));
    expect(mw_domain_init(&mw_heap, "heap"));
    if (strcmp(argv[1], "flush") == 0)
        flush();
    else if (strcmp(argv[1], "retry") == 0)
        retry();
    else if (strcmp(argv[1], "right-order") == 0)
        nest(MW_LOCK_DOMAIN, MW_LOCK_SITE);
    else if (strcmp(argv[1], "wrong-order") == 0)
        nest(MW_LOCK_SITE, MW_LOCK_DOMAIN);
    else if (strcmp(argv[1], "same-rank") == 0)
        nest(MW_LOCK_SITE, MW_LOCK_SITE);
    else
        return 2;
    return 0;
}
