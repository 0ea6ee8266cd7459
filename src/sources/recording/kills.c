#include "sources/recording/kills.h"

#include <signal.h>

#include "base/text.h"
#include "sources/recording/cgroup.h"

/* The counter rises before the signal is sent, and a large process takes a while to die. */
#define LONGEST_DEATH (2 * MW_SECOND)

struct mw_kill *mw_watched_kill(struct mw_stacks *stacks, const struct mw_resident_file *file,
                                bool may_look_now)
{
    const char *counter =
        mw_intern_format(stacks, "%.*s", (int)sizeof file->counter, file->counter);
    const uint64_t limit = mw_min(file->cgroup_limit ?: UINT64_MAX, file->machine_memory);
    uint64_t count;
    bool is_confirmed = file->kill_time && file->kill_time + LONGEST_DEATH >= file->last_time;
    /* By now the count may have risen for another, so it must also have been near its limit. */
    if (!file->saw_end && may_look_now && counter && mw_kill_counter_read(counter, &count))
        is_confirmed |= count > file->kill_count && file->peak_bytes >= limit / 4;
    if (!is_confirmed)
        return NULL;
    struct mw_kill *kill = mw_kill_create();
    kill->limit_bytes = limit;
    kill->scope = limit == file->cgroup_limit ? MW_SCOPE_CGROUP : MW_SCOPE_MACHINE;
    if (kill->scope == MW_SCOPE_CGROUP && counter)
        kill->cgroup =
            mw_intern_bytes(stacks, counter, (size_t)(mw_basename(counter) - counter) - 1);
    return kill;
}

static uint64_t final_size(const struct mw_process *process)
{
    uint64_t bytes = process->resident.count ? mw_vec_last(&process->resident)->last_bytes : 0;
    mw_vec_each (domain, &process->domains)
        if (mw_is_host_memory(domain))
            bytes = mw_max(bytes, domain->usage.at[MW_AT_END].bytes);
    return bytes;
}

static bool may_have_been_killed(const struct mw_process *process)
{
    return process->kill && (process->ending == MW_ENDED ||
                             (process->ending == MW_SIGNALED && process->end_code == SIGKILL));
}

void mw_keep_likely_kills(struct mw_process *processes, size_t count)
{
    uint64_t largest = 0;
    for (size_t i = 0; i < count; i++)
        largest =
            mw_max(largest, may_have_been_killed(&processes[i]) ? final_size(&processes[i]) : 0);
    for (struct mw_process *process = processes; process < processes + count; process++) {
        /* One of unknown ending that is nowhere near the limit has more likely called _exit. */
        const bool is_small =
            process->kill && process->ending == MW_ENDED &&
            final_size(process) < mw_min(process->kill->limit_bytes / 64, 64 * MW_MIB);
        if (may_have_been_killed(process) && final_size(process) >= largest / 2 && !is_small) {
            process->ending = MW_SIGNALED;
            process->end_code = SIGKILL;
        } else {
            mw_kill_destroy(process->kill);
            process->kill = NULL;
        }
    }
}
