#include "recording/resident.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/procfs.h"
#include "recording/cgroup.h"
#include "recording/ledgers.h"
#include "recording/smaps.h"
#include "recording/stub.h"

enum {
    SAMPLES_PER_RUN = 64,  /* at least, however long it has run so far */
    PAUSE_PER_SURVEY = 20, /* a survey is made only when a process has grown */
    PAUSE_PER_WORK = 100,  /* so that sampling takes a hundredth of a processor at most */
};

struct watched {
    char *ledger;
    struct mw_lifetime process;
    uint64_t start_time;
    struct mw_resident_file *samples;
};

struct mw_sampler {
    char *folder;
    uint64_t start_time;
    MW_VEC(uint64_t) seen; /* hashes of names */
    struct mw_hash seen_index;
    MW_VEC(struct watched) watched;
    uint64_t machine_kills;  /* as of the last round */
    bool machine_has_killed; /* since the round before */
    uint64_t next_survey_time;
    uint64_t survey_work;
};

struct mw_sampler *mw_sampler_create(const char *folder)
{
    struct mw_sampler *sampler = mw_zalloc(1, sizeof *sampler);
    sampler->folder = mw_format("%s", folder);
    sampler->start_time = mw_now();
    mw_kill_counter_read(MW_MACHINE_COUNTER, &sampler->machine_kills);
    return sampler;
}

static void unwatch(struct mw_sampler *sampler, size_t at)
{
    const struct watched gone = sampler->watched.items[at];
    sampler->watched.items[at] = *mw_vec_last(&sampler->watched);
    sampler->watched.items[--sampler->watched.count] = (struct watched){0};
    free(gone.ledger);
    free(gone.samples);
}

void mw_sampler_destroy(struct mw_sampler *sampler)
{
    while (sampler->watched.count)
        unwatch(sampler, sampler->watched.count - 1);
    mw_vec_deinit(&sampler->watched);
    mw_vec_deinit(&sampler->seen);
    mw_hash_deinit(&sampler->seen_index);
    free(sampler->folder);
    free(sampler);
}

static bool was_seen(const struct mw_sampler *sampler, uint64_t hash)
{
    struct mw_hash_search search = mw_hash_search(&sampler->seen_index, hash);
    for (uint32_t id; mw_hash_next(&search, &id);)
        if (sampler->seen.items[id] == hash)
            return true;
    return false;
}

/* It may be gone before its cgroup can be read. Until then its parent's is the best guess. */
static struct mw_resident_file *create_samples(const struct mw_sampler *sampler, uint32_t parent)
{
    struct mw_resident_file *samples = mw_zalloc(1, sizeof *samples);
    stpcpy(samples->counter, MW_MACHINE_COUNTER);
    samples->kill_count = sampler->machine_kills;
    samples->machine_memory = mw_machine_memory();
    mw_vec_each (other, &sampler->watched) {
        if ((uint32_t)other->process.pid != parent)
            continue;
        stpcpy(samples->counter, other->samples->counter);
        samples->kill_count = other->samples->kill_count;
        samples->cgroup_limit = other->samples->cgroup_limit;
    }
    return samples;
}

static void consider_ledger(const char *path, void *context)
{
    struct mw_sampler *sampler = context;
    uint64_t hash = mw_hash_bytes(path, strlen(path), 0);
    struct mw_ledger_header header;
    if (was_seen(sampler, hash) || !mw_ledger_read_header(path, &header))
        return;
    mw_hash_add(&sampler->seen_index, hash, sampler->seen.count);
    mw_vec_push(&sampler->seen, hash);

    for (size_t at = 0; at < sampler->watched.count; at++) {
        const struct watched *other = &sampler->watched.items[at];
        if (other->process.pid != header.pid || other->process.birth != header.birth)
            continue;
        if (other->start_time > header.start_time)
            return;
        unwatch(sampler, at); /* exec has replaced it */
        break;
    }
    mw_vec_push(&sampler->watched, {.ledger = mw_format("%s", path),
                                    .samples = create_samples(sampler, (uint32_t)header.parent_pid),
                                    .process = {header.pid, header.birth},
                                    .start_time = header.start_time});
}

static void save(const struct watched *watched)
{
    const struct mw_resident_file *samples = watched->samples;
    mw_autofree char *path = mw_format("%s" MW_RESIDENT_SUFFIX, watched->ledger);
    mw_autoclose int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const char *end = (const char *)&samples->series.ticks[samples->series.count];
    if (fd >= 0) /* on a full disk the report does without */
        (void)!mw_fd_write(fd, samples, (size_t)(end - (const char *)samples));
}

static void read_kills(struct mw_resident_file *samples)
{
    uint64_t count;
    if (mw_kill_counter_read(samples->counter, &count) && count > samples->kill_count) {
        samples->kill_count = count;
        samples->kill_time = mw_now();
    }
}

/* A launcher may move a process at any time. */
static void follow_cgroup(struct watched *watched)
{
    struct mw_resident_file *samples = watched->samples;
    mw_autofree char *counter = mw_kill_counter_of(watched->process.pid);
    if (strcmp(counter, samples->counter) == 0 || strlen(counter) >= sizeof samples->counter ||
        mw_birth_of(watched->process.pid) != watched->process.birth)
        return;
    read_kills(samples);
    stpcpy(samples->counter, counter);
    mw_kill_counter_read(counter, &samples->kill_count);
    samples->cgroup_limit = mw_cgroup_limit(counter);
}

static void survey(struct mw_sampler *sampler, const struct watched *watched, uint64_t resident)
{
    struct mw_residency *residency = &watched->samples->residency;
    const uint64_t surveyed = mw_residency_total(residency);
    const uint64_t start = mw_now();
    if (resident <= surveyed + surveyed / 50 || start < sampler->next_survey_time)
        return;
    const uint64_t work = mw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    mw_autofree char *path = mw_format("/proc/%d/smaps", watched->process.pid);
    mw_autobuffer smaps = {0};
    struct mw_ledger_header header;
    struct mw_residency fresh = {start};
    if (mw_ledger_read_header(watched->ledger, &header) &&
        !mw_file_read(path, 256 * MW_MIB, &smaps))
        mw_smaps_divide(mw_buffer_text(&smaps), &header, fresh.parts);
    if (mw_residency_total(&fresh) > surveyed)
        *residency = fresh;
    sampler->survey_work += mw_clock_read(CLOCK_THREAD_CPUTIME_ID) - work;
}

/* Returns whether the process is still there. */
static bool sample_process(struct mw_sampler *sampler, struct watched *watched)
{
    struct mw_resident_file *samples = watched->samples;
    mw_autofree char *path = mw_format("/proc/%d/status", watched->process.pid);
    mw_autobuffer status = {0};
    samples->saw_end = mw_file_read(path, MW_MIB, &status) ||
                       mw_birth_of(watched->process.pid) != watched->process.birth;
    const uint64_t bytes = samples->saw_end ? 0 : mw_proc_size(mw_buffer_text(&status), "VmRSS:");
    if (bytes) {
        uint64_t peak = mw_proc_size(mw_buffer_text(&status), "VmHWM:");
        samples->peak_bytes = mw_max(samples->peak_bytes, mw_max(peak, bytes));
        samples->last_time = mw_now();
        mw_series_add(&samples->series, samples->last_time, bytes);
        follow_cgroup(watched);
        survey(sampler, watched, bytes);
    }
    if (samples->last_time || sampler->machine_has_killed)
        read_kills(samples);
    if (samples->last_time || samples->kill_time)
        save(watched);
    return !samples->saw_end;
}

uint64_t mw_sampler_sample(struct mw_sampler *sampler)
{
    uint64_t work = mw_clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t machine_kills = 0;
    mw_kill_counter_read(MW_MACHINE_COUNTER, &machine_kills);
    (void)!mw_ledgers_visit(sampler->folder, consider_ledger, sampler);
    sampler->machine_has_killed = machine_kills > sampler->machine_kills;
    sampler->machine_kills = machine_kills;
    sampler->survey_work = 0;
    for (size_t at = sampler->watched.count; at-- > 0;)
        if (!sample_process(sampler, &sampler->watched.items[at]))
            unwatch(sampler, at);
    if (sampler->survey_work)
        sampler->next_survey_time = mw_now() + sampler->survey_work * PAUSE_PER_SURVEY;
    work = mw_clock_read(CLOCK_THREAD_CPUTIME_ID) - work - sampler->survey_work;
    uint64_t pause = mw_min((mw_now() - sampler->start_time) / SAMPLES_PER_RUN, MW_SECOND / 2);
    return mw_max(pause, work * PAUSE_PER_WORK);
}
