#include "probe/failure.h"

#include <pthread.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "probe/lock.h"
#include "probe/sys.h"

/* A success of the same size elsewhere is a retry too, if the size is no commonplace one. */
enum { TELLING_SIZE = 64 << 10, PAUSE_PER_WORK = 20 };

static struct failures {
    uint32_t lock;
    struct mw_ledger_failures *ledger;
    pthread_t thread; /* of the latest */
    uint64_t next_survey_time;
    uint64_t surveyed_bytes;
} failures;

bool mw_failures_reset(void)
{
    failures =
        (struct failures){.ledger = mw_store_section(MW_SECTION_FAILURES, sizeof *failures.ledger)};
    return failures.ledger;
}

static uint64_t limit_of(int resource)
{
    struct rlimit limit = {RLIM_INFINITY};
    mw_syscall(prlimit64, 0, resource, 0, &limit);
    return limit.rlim_cur;
}

static void read_limits(struct mw_ledger_failure *failure)
{
    static char text[4096];
    mw_sys_read_text("/proc/self/status", text, sizeof text);
    failure->address_space =
        (struct mw_ledger_limit){mw_proc_size(text, "VmSize:"), limit_of(RLIMIT_AS)};
    failure->data = (struct mw_ledger_limit){mw_proc_size(text, "VmData:"), limit_of(RLIMIT_DATA)};

    mw_sys_read_text("/proc/sys/vm/overcommit_memory", text, sizeof text);
    const bool is_strict = *text == '2';
    mw_sys_read_text("/proc/meminfo", text, sizeof text);
    failure->machine = is_strict
                           ? (struct mw_ledger_limit){mw_proc_size(text, "Committed_AS:"),
                                                      mw_proc_size(text, "CommitLimit:")}
                           : (struct mw_ledger_limit){0, mw_proc_size(text, "MemTotal:") +
                                                             mw_proc_size(text, "SwapTotal:")};
    failure->break_bytes = (uint64_t)mw_syscall(brk) - mw_store_header()->first_break;
    failure->mapped_heap_bytes = (uint64_t)mw_max(mw_peek(mw_store_header()->mapped_heap_bytes), 0);
}

/* Keeps the largest sites, in order. */
static void survey_sites(struct mw_ledger_failure *failure)
{
    struct mw_ledger_holder *const holders = failure->holders;
    for (size_t at = 0; at < MW_FROZEN_SITES; at++)
        holders[at] = (struct mw_ledger_holder){0};
    failure->heap_blocks = 0;
    for (uint32_t id = 0, count = mw_acquire(mw_site_table.count); id < count; id++) {
        const struct mw_ledger_site *site = mw_site_at(id);
        const struct mw_ledger_holder holder = {mw_peek(site->bytes), mw_peek(site->blocks), id};
        failure->heap_blocks += site->domain == mw_heap.id ? holder.blocks : 0;
        size_t at = MW_FROZEN_SITES;
        for (; at && holders[at - 1].bytes < holder.bytes; at--)
            if (at < MW_FROZEN_SITES)
                holders[at] = holders[at - 1];
        if (at < MW_FROZEN_SITES)
            holders[at] = holder;
    }
}

static void freeze(struct mw_ledger_failure *failure, uint64_t now)
{
    const struct mw_ledger_header *header = mw_store_header();
    failure->heap_bytes = (uint64_t)mw_max(mw_peek(mw_heap.ledger->bytes), 0);
    failure->mmap_bytes = mw_peek(header->mmap_bytes);

    /* A program that fails in a loop, with nothing changing, must not slow down for it. */
    const uint64_t bytes = failure->heap_bytes + failure->mmap_bytes;
    const uint64_t change =
        mw_max(bytes, failures.surveyed_bytes) - mw_min(bytes, failures.surveyed_bytes);
    if (now < failures.next_survey_time && change <= bytes / 64)
        return;
    read_limits(failure);
    survey_sites(failure);
    failures.surveyed_bytes = bytes;
    failures.next_survey_time = now + (mw_now() - now) * PAUSE_PER_WORK;
}

MW_NOINLINE void mw_failure_note(struct mw_domain *domain, uint32_t site, uint64_t size)
{
    if (!mw_lock(&failures.lock))
        return;
    struct mw_ledger_failures *ledger = failures.ledger;
    struct mw_ledger_failure *failure = &ledger->latest;
    failure->size = size;
    failure->time = mw_now();
    failure->site = site;
    failure->was_retried = false;
    freeze(failure, failure->time);
    if (!ledger->count)
        ledger->first = *failure;
    ledger->count++;
    mw_store_commit(ledger, sizeof *ledger);
    failures.thread = pthread_self();
    mw_publish(domain->ledger->failures, domain->ledger->failures + 1);
    mw_publish(domain->awaits_retry, true);
    mw_unlock(&failures.lock);
}

MW_NOINLINE void mw_failure_consider_retry(struct mw_domain *domain, uint32_t site, uint64_t size)
{
    struct mw_ledger_failure *failure = &failures.ledger->latest;
    if ((site == failure->site || (size == failure->size && size >= TELLING_SIZE)) &&
        pthread_equal(failures.thread, pthread_self())) {
        failure->was_retried = true;
        mw_poke(domain->awaits_retry, false);
    }
}
