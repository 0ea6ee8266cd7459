#include "sources/recording/idle_forks.h"

#include "base/file.h"
#include "base/procfs.h"
#include "model/failure.h"

static struct mw_buffer read_proc(int pid, const char *name)
{
    mw_autofree char *path = mw_format("/proc/%d/%s", pid, name);
    struct mw_buffer text = {0};
    (void)!mw_file_read(path, MW_MIB, &text);
    return text;
}

/* 0 unless it is a fork that has not called exec. */
static uint64_t own_bytes_of(int pid)
{
    mw_autobuffer stat = read_proc(pid, "stat");
    if (!(mw_proc_field(mw_buffer_text(&stat), MW_STAT_FLAGS) & MW_FORKED_WITHOUT_EXEC))
        return 0;
    mw_autobuffer sums = read_proc(pid, "smaps_rollup");
    return mw_proc_size(mw_buffer_text(&sums), "Private_Dirty:");
}

const struct mw_idle_fork *mw_idle_forks_update(mw_idle_forks *forks, int pid,
                                                bool (*has_ledger)(int pid, const void *context),
                                                const void *context)
{
    mw_autofree char *name = mw_format("task/%d/children", pid);
    mw_autobuffer children = read_proc(pid, name);
    mw_autovec mw_idle_forks before = *forks;
    *forks = (mw_idle_forks){0};
    char *next = children.bytes;
    for (int child; next && (child = (int)strtol(next, &next, 10));) {
        const uint64_t bytes = has_ledger(child, context) ? 0 : own_bytes_of(child);
        uint64_t first_bytes = bytes;
        mw_vec_each (known, &before)
            first_bytes = known->pid == child ? known->first_bytes : first_bytes;
        if (bytes)
            mw_vec_push(forks, {child, first_bytes, mw_rest(bytes, first_bytes)});
    }
    const struct mw_idle_fork *largest = NULL;
    mw_vec_each (each, forks)
        largest = !largest || each->grown_bytes > largest->grown_bytes ? each : largest;
    return largest;
}
