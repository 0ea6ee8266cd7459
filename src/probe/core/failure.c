#include "probe/core/failure.h"

#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/glibc.h"
#include "base/procfs.h"
#include "probe/core/lock.h"
#include "probe/core/look.h"
#include "probe/core/maps.h"
#include "probe/core/memory.h"
#include "probe/core/proc.h"
#include "probe/core/sys.h"

/* A success of the same size at another site counts as a retry, if the size is this large. */
enum { DISTINCTIVE_SIZE = 64 << 10, PAUSE_PER_WORK = 20 };

/* Copying this many entries takes less time than a driver's failed call. */
enum { FEW_ENTRIES = 4096 };

/* BFC retries for ten seconds after its supplier has failed, before it fails itself. */
#define LONGEST_REQUEST (12 * MW_SECOND)

struct copy {
    struct mw_ledger_entry *entries;
    uint32_t capacity;
};

static MW_PER_IMAGE struct {
    uint32_t lock;
    struct mw_ledger_failures *ledger;
    pthread_t thread;   /* of the latest */
    bool repeats_first; /* every failure so far has been for the same need */
    uint64_t next_survey_time;
    uint64_t surveyed_bytes;
    const struct mw_domain *domain; /* of the latest */
    struct copy first_entries;
    struct copy latest_entries;
} failures;

bool mw_failures_reset(void)
{
    failures.ledger = mw_store_section(MW_SECTION_FAILURES, sizeof *failures.ledger);
    return failures.ledger;
}

static uint64_t limit_of(int resource)
{
    struct rlimit limit = {RLIM_INFINITY};
    mw_syscall(prlimit64, 0, resource, 0, &limit);
    return limit.rlim_cur;
}

static bool add_if_arena(const struct mw_map *map, void *sum)
{
    if (!*map->name && map->access[1] == 'w' && map->start % MW_ARENA_ALIGNMENT == 0 &&
        !mw_reserved_part(mw_header, map->start, map->end, true))
        *(uint64_t *)sum += map->end - map->start;
    return false;
}

static void read_limits(struct mw_ledger_failure *failure)
{
    static char text[4096];
    mw_proc_read(MW_PROC_STATUS, text, sizeof text);
    failure->address_space =
        (struct mw_ledger_limit){mw_proc_size(text, "VmSize:"), limit_of(RLIMIT_AS)};
    failure->data = (struct mw_ledger_limit){mw_proc_size(text, "VmData:"), limit_of(RLIMIT_DATA)};

    mw_proc_read(MW_PROC_OVERCOMMIT, text, sizeof text);
    const bool is_strict = *text == '2';
    mw_proc_read(MW_PROC_MEMINFO, text, sizeof text);
    failure->machine = is_strict
                           ? (struct mw_ledger_limit){mw_proc_size(text, "Committed_AS:"),
                                                      mw_proc_size(text, "CommitLimit:")}
                           : (struct mw_ledger_limit){0, mw_proc_size(text, "MemTotal:") +
                                                             mw_proc_size(text, "SwapTotal:")};
    failure->arena_bytes =
        (uint64_t)mw_syscall(brk) - mw_header->first_break - mw_peek(mw_header->break_bytes);
    failure->probe_bytes = mw_memory_size() + mw_peek(mw_header->used);
    mw_maps_search(add_if_arena, &failure->arena_bytes, text, sizeof text);
    failure->mapped_heap_bytes = (uint64_t)mw_max(mw_peek(mw_header->mapped_heap_bytes), 0);
}

/* Keeps the largest sites, in order. */
static void survey_sites(struct mw_ledger_failure *failure)
{
    struct mw_ledger_site_total *const largest_sites = failure->largest_sites;
    memset(largest_sites, 0, sizeof failure->largest_sites);
    failure->heap_blocks = 0;
    failure->header_bytes = 0;
    for (uint32_t id = 0, count = mw_acquire(mw_site_table.count); id < count; id++) {
        if (mw_life_at(id)->account) /* a twin repeats its original */
            continue;
        const struct mw_ledger_site *site = mw_site_at(id);
        const struct mw_ledger_site_total total = {mw_peek(site->bytes), mw_peek(site->blocks), id};
        if (total.blocks > 0 && total.bytes >= 0 && mw_life_at(id)->domain == mw_heap.id) {
            const uint64_t mean = (uint64_t)(total.bytes / total.blocks);
            failure->heap_blocks += total.blocks;
            failure->header_bytes += (mw_chunk_size(mean) - mean) * (uint64_t)total.blocks;
        }
        size_t at = MW_FROZEN_SITES;
        for (; at && largest_sites[at - 1].bytes < total.bytes; at--)
            if (at < MW_FROZEN_SITES)
                largest_sites[at] = largest_sites[at - 1];
        if (at < MW_FROZEN_SITES)
            largest_sites[at] = total;
    }
}

/* Limits the rate of surveys, so that a program that fails in a loop does not slow down. */
static bool should_survey(const struct mw_domain *domain, uint64_t bytes, uint64_t now)
{
    const uint64_t change =
        mw_max(bytes, failures.surveyed_bytes) - mw_min(bytes, failures.surveyed_bytes);
    if (domain == failures.domain && now < failures.next_survey_time && change <= bytes / 64)
        return false;
    failures.surveyed_bytes = bytes;
    return true;
}

static bool is_like_latest(uint32_t site, uint64_t size)
{
    const struct mw_ledger_failure *latest = &failures.ledger->latest;
    return (site == mw_peek(latest->site) ||
            (size == mw_peek(latest->size) && size >= DISTINCTIVE_SIZE)) &&
           pthread_equal(mw_peek(failures.thread), pthread_self());
}

static void publish(struct mw_domain *domain, uint32_t site, uint64_t size, uint64_t now,
                    bool has_cause)
{
    mw_assert_locked(&failures.lock);
    struct mw_ledger_failures *ledger = failures.ledger;
    failures.repeats_first =
        !ledger->count || (failures.repeats_first && (has_cause || is_like_latest(site, size)));
    mw_poke(ledger->latest.size, size);
    ledger->latest.time = now;
    mw_poke(ledger->latest.site, site);
    ledger->latest.was_retried = false;
    if (!ledger->count)
        ledger->first = ledger->latest;
    ledger->count++;
    mw_store_commit(ledger, sizeof *ledger);
    mw_poke(failures.thread, pthread_self());
    mw_poke(failures.domain, domain);
    /* The count publishes the record. The flag only sends a thread to the lock. */
    mw_publish(domain->ledger->failures, domain->ledger->failures + 1);
    mw_publish(domain->awaits_retry, true);
}

MW_NOINLINE void mw_failure_note(struct mw_domain *domain, uint32_t site, uint64_t size)
{
    if (!mw_lock(&failures.lock, MW_LOCK_FAILURES))
        return;
    const uint64_t now = mw_now();
    struct mw_ledger_failure *failure = &failures.ledger->latest;
    failure->fill = (struct mw_ledger_fill){0};
    failure->host_refused = true;
    failure->heap_bytes = (uint64_t)mw_max(mw_peek(mw_heap.ledger->bytes), 0);
    /* A library's heap lies either in those mappings or in a reservation. */
    failure->mmap_bytes = mw_max(mw_peek(mw_header->mmap_bytes), mw_library_bytes_in(mw_header));
    if (should_survey(domain, failure->heap_bytes + failure->mmap_bytes, now)) {
        read_limits(failure);
        survey_sites(failure);
        failures.next_survey_time = now + (mw_now() - now) * PAUSE_PER_WORK;
    }
    publish(domain, site, size, now, false);
    const uint64_t bytes = failure->heap_bytes + failure->mmap_bytes;
    mw_unlock(&failures.lock);
    mw_ask_for_look(bytes);
}

static void copy_entries(struct copy *copy, enum mw_section_tag tag, const struct mw_table *entries)
{
    const uint32_t count = mw_acquire(entries->count);
    if (copy->entries)
        mw_store_commit(copy->entries, 0);
    if (count > copy->capacity) {
        const uint32_t capacity = count + (copy->entries ? count : 0);
        struct mw_ledger_entry *room = mw_store_section(tag, capacity * sizeof *room);
        *copy = (struct copy){room, room ? capacity : 0};
    }
    if (!copy->entries)
        return;
    for (uint32_t id = 0; id < count; id++)
        copy->entries[id] =
            *(struct mw_ledger_entry *)mw_table_at(entries, id, sizeof *copy->entries);
    mw_store_commit(copy->entries, count * sizeof *copy->entries);
}

/* A pool that grows in pieces gives back those that it got before one failed. */
static struct mw_ledger_device device_now(struct mw_ledger_device device,
                                          const struct mw_domain *domain)
{
    const uint64_t counted = (uint64_t)mw_max(mw_peek(domain->ledger->bytes), 0);
    if (counted < device.counted_bytes) {
        device.free_bytes += device.free_bytes == UINT64_MAX ? 0 : device.counted_bytes - counted;
        device.counted_bytes = counted;
    }
    return device;
}

void mw_failure_note_in_pool(struct mw_domain *domain, uint32_t site, uint64_t size,
                             struct mw_ledger_fill fill, const struct mw_table *entries)
{
    if (!mw_lock(&failures.lock, MW_LOCK_FAILURES))
        return;
    const uint64_t now = mw_now();
    struct mw_ledger_failure *failure = &failures.ledger->latest;
    /* If another domain has just failed on this thread, the pool was trying to grow there. */
    const bool has_cause = failures.ledger->count && failures.domain != domain &&
                           pthread_equal(failures.thread, pthread_self()) &&
                           !failure->was_retried && now - failure->time < LONGEST_REQUEST;
    failure->host_refused &= has_cause;
    if (has_cause && !fill.device.total_bytes)
        fill.device = device_now(failure->fill.device, failures.domain);
    failure->fill = fill;
    if (should_survey(domain, fill.taken_bytes, now) || entries->count <= FEW_ENTRIES) {
        copy_entries(&failures.latest_entries, MW_SECTION_LATEST_ENTRIES, entries);
        failures.next_survey_time = now + (mw_now() - now) * PAUSE_PER_WORK;
    }
    if (!failures.ledger->count)
        copy_entries(&failures.first_entries, MW_SECTION_FIRST_ENTRIES, entries);
    publish(domain, site, size, now, has_cause);
    mw_unlock(&failures.lock);
    mw_ask_for_look(fill.taken_bytes);
}

MW_NOINLINE void mw_failure_consider_retry(struct mw_domain *domain, uint32_t site, uint64_t size)
{
    /* Every allocation comes here until a retry is seen, so most must leave without the lock. */
    if ((domain == mw_peek(failures.domain) && !is_like_latest(site, size)) ||
        !mw_lock(&failures.lock, MW_LOCK_FAILURES))
        return;
    if (domain != failures.domain) {
        mw_poke(domain->awaits_retry, false);
    } else if (is_like_latest(site, size)) {
        failures.ledger->latest.was_retried = true;
        failures.ledger->first.was_retried |= failures.repeats_first;
        mw_poke(domain->awaits_retry, false);
    }
    mw_unlock(&failures.lock);
}
