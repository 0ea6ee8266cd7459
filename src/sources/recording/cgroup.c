#include "sources/recording/cgroup.h"

#include "base/file.h"
#include "base/procfs.h"
#include "base/text.h"

#define ROOT "/sys/fs/cgroup"

enum { LONGEST_FILE = 64 << 10 };

bool mw_kill_counter_read(const char *path, uint64_t *ret)
{
    mw_autobuffer text = {0};
    const char *line = mw_file_read(path, LONGEST_FILE, &text)
                           ? NULL
                           : strstr(mw_buffer_text(&text), "\noom_kill ");
    if (line)
        *ret = strtoull(line + strlen("\noom_kill "), NULL, 10);
    return line;
}

char *mw_kill_counter_of(int pid)
{
    static const struct {
        const char *mark;
        const char *mount;
        const char *file;
    } versions[] = {{":memory:", ROOT "/memory", "memory.oom_control"},
                    {"0::", ROOT, "memory.events"}};
    mw_autofree char *path = mw_format("/proc/%d/cgroup", pid);
    mw_autobuffer text = {0};
    (void)!mw_file_read(path, LONGEST_FILE, &text);
    for (size_t i = 0; i < mw_countof(versions); i++) {
        const char *group = strstr(mw_buffer_text(&text), versions[i].mark);
        if (!group)
            continue;
        group += strlen(versions[i].mark);
        /* A group may lack the controller, and a container may have its own mounted as the root. */
        for (int length = (int)strcspn(group, "\n"); length >= 0; length--) {
            if (group[length] != '/' && group[length] != '\n')
                continue;
            char *counter =
                mw_format("%s%.*s/%s", versions[i].mount, length, group, versions[i].file);
            if (mw_kill_counter_read(counter, &(uint64_t){0}))
                return counter;
            free(counter);
        }
    }
    return mw_format(MW_MACHINE_COUNTER);
}

uint64_t mw_cgroup_limit(const char *counter)
{
    const char *file = mw_ends_with(counter, "events") ? "memory.max" : "memory.limit_in_bytes";
    uint64_t least = UINT64_MAX;
    for (int length = (int)strlen(counter);
         mw_starts_with(counter, ROOT) && length >= (int)strlen(ROOT); length--) {
        if (counter[length] != '/')
            continue;
        mw_autofree char *path = mw_format("%.*s/%s", length, counter, file);
        mw_autobuffer text = {0};
        if (!mw_file_read(path, LONGEST_FILE, &text))
            least = mw_min(least, strtoull(mw_buffer_text(&text), NULL, 10) ?: UINT64_MAX);
    }
    return least;
}

uint64_t mw_cgroup_shmem(const char *counter)
{
    mw_autofree char *folder = mw_folder_of(counter);
    mw_autofree char *path = mw_format("%smemory.stat", folder);
    mw_autobuffer text = {0};
    if (mw_starts_with(counter, ROOT) && !mw_file_read(path, LONGEST_FILE, &text))
        return mw_proc_number(mw_buffer_text(&text), "\nshmem ");
    return mw_file_read("/proc/meminfo", LONGEST_FILE, &text)
               ? 0
               : mw_proc_size(mw_buffer_text(&text), "\nShmem:");
}

uint64_t mw_machine_memory(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t mw_memory_to_spare(int pid)
{
    mw_autobuffer machine = {0};
    const uint64_t available = mw_file_read("/proc/meminfo", LONGEST_FILE, &machine)
                                   ? UINT64_MAX
                                   : mw_proc_size(mw_buffer_text(&machine), "\nMemAvailable:");
    mw_autofree char *counter = mw_kill_counter_of(pid);
    mw_autofree char *folder = mw_folder_of(counter);
    mw_autofree char *path = mw_format("%smemory.stat", folder);
    mw_autobuffer group = {0};
    mw_buffer_puts(&group, "\n");
    if (!mw_starts_with(counter, ROOT) || mw_file_read(path, LONGEST_FILE, &group))
        return available;
    /* The kernel can drop the group's other pages. The first two names are those of cgroup v2. */
    const uint64_t used = mw_proc_number(group.bytes, "\nanon ") +
                          mw_proc_number(group.bytes, "\nshmem ") +
                          mw_proc_number(group.bytes, "\ntotal_rss ");
    const uint64_t limit = mw_cgroup_limit(counter);
    return mw_min(available, limit - mw_min(limit, used));
}
