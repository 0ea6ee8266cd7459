#include "sources/process/task.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/procfs.h"
#include "base/text.h"

#define LARGEST_FILE (256 * MW_MIB)

struct mw_buffer mw_task_file(uint32_t tid, const char *name)
{
    mw_autofree char *path = mw_format("/proc/%u/%s", tid, name);
    struct mw_buffer file = {0};
    if (mw_file_read(path, LARGEST_FILE, &file))
        mw_buffer_deinit(&file);
    return file;
}

bool mw_task_read(uint32_t tid, struct mw_task *ret)
{
    mw_autobuffer file = mw_task_file(tid, "status");
    *ret = (struct mw_task){tid, tid};
    const char *state = strstr(mw_buffer_text(&file), "\nState:\t");
    if (!state)
        return false;
    const char *name = file.bytes + strlen("Name:\t");
    snprintf(ret->name, sizeof ret->name, "%.*s", (int)strcspn(name, "\n"), name);
    ret->state = state[strlen("\nState:\t")];
    ret->pid = (uint32_t)mw_proc_number(state, "\nTgid:");
    ret->parent_pid = (uint32_t)mw_proc_number(state, "\nPPid:");
    ret->tracer_pid = (uint32_t)mw_proc_number(state, "\nTracerPid:");
    ret->user = (uint32_t)mw_proc_number(state, "\nUid:");
    ret->switches = mw_proc_number(state, "\nvoluntary_ctxt_switches:") +
                    mw_proc_number(state, "\nnonvoluntary_ctxt_switches:");
    const char *caught = strstr(state, "\nSigCgt:");
    ret->caught_signals = caught ? strtoull(caught + strlen("\nSigCgt:"), NULL, 16) : 0;
    char *ids = strstr(state, "\nNSpid:");
    for (ids = ids ? ids + strlen("\nNSpid:") : NULL; ids && *ids == '\t';)
        ret->own_tid = (uint32_t)strtoul(ids, &ids, 10);
    return ret->state != 'Z' && ret->state != 'X';
}

uint64_t mw_task_filter_count(uint32_t tid)
{
    mw_autobuffer status = mw_task_file(tid, "status");
    const uint64_t mode = mw_proc_number(mw_buffer_text(&status), "\nSeccomp:");
    return mode ? mw_proc_number(mw_buffer_text(&status), "\nSeccomp_filters:") ?: UINT64_MAX : 0;
}

/* splice and tee, which newer versions of cat use, can wait for either of their two descriptors. */
static void simplify_splice(uint32_t tid, struct mw_syscall *call)
{
    if (call->number != SYS_splice && call->number != SYS_tee)
        return;
    mw_autobuffer sleeps_in = mw_task_file(tid, "wchan");
    if (mw_equal(sleeps_in.bytes, "pipe_wait_readable"))
        *call = (struct mw_syscall){SYS_read, {call->arguments[0]}};
    else if (mw_equal(sleeps_in.bytes, "pipe_wait_writable"))
        *call = (struct mw_syscall){SYS_write, {call->arguments[call->number == SYS_tee ? 1 : 2]}};
}

/* The file has "running", or else: the call's number, six arguments (unless it is -1), SP, PC. */
bool mw_task_read_syscall(uint32_t tid, struct mw_syscall *ret, struct mw_registers *registers_ret)
{
    mw_autobuffer file = mw_task_file(tid, "syscall");
    *ret = (struct mw_syscall){MW_NO_SYSCALL};
    *registers_ret = (struct mw_registers){0};
    if (!file.size || *file.bytes == 'r')
        return false;
    char *at;
    ret->number = strtol(file.bytes, &at, 10);
    for (size_t i = 0; ret->number >= 0 && i < mw_countof(ret->arguments); i++)
        ret->arguments[i] = strtoull(at, &at, 16);
    mw_register_set(registers_ret, MW_SP, strtoull(at, &at, 16));
    mw_register_set(registers_ret, MW_PC, strtoull(at, &at, 16));
    simplify_splice(tid, ret);
    return registers_ret->values[MW_SP];
}

bool mw_would_notice_stop(const struct mw_syscall *call)
{
    const struct mw_syscall_kind kind = mw_syscall_kind(call);
    const bool gathers = call->number == SYS_recvmmsg ||
                         (call->number == SYS_recvfrom && call->arguments[3] & MSG_WAITALL) ||
                         (call->number == SYS_recvmsg && call->arguments[2] & MSG_WAITALL);
    return call->number != MW_NO_SYSCALL &&
           (kind.if_stopped == MW_STOP_VISIBLE || kind.wait == MW_WAIT_OUTPUT || gathers);
}

size_t mw_task_read_memory(uint32_t tid, uint64_t address, void *ret, size_t size)
{
    const ssize_t got = process_vm_readv((pid_t)tid, &(struct iovec){ret, size}, 1,
                                         &(struct iovec){(void *)address, size}, 1, 0);
    return (size_t)mw_max(got, 0);
}

bool mw_task_write_memory(uint32_t tid, uint64_t address, const void *bytes, size_t size)
{
    return process_vm_writev((pid_t)tid, &(struct iovec){(void *)bytes, size}, 1,
                             &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

mw_ids mw_list_numbers(const char *folder)
{
    mw_ids ids = {0};
    DIR *listing = opendir(folder);
    if (!listing)
        return ids;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (*entry->d_name >= '0' && *entry->d_name <= '9')
            mw_vec_push(&ids, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(listing);
    return ids;
}

mw_tasks mw_list_threads(uint32_t pid)
{
    mw_autofree char *folder = mw_format("/proc/%u/task", pid);
    mw_autovec mw_ids tids = mw_list_numbers(folder);
    mw_tasks tasks = {0};
    struct mw_task task;
    mw_vec_each (tid, &tids)
        if (mw_task_read(*tid, &task))
            mw_vec_push(&tasks, task);
    return tasks;
}

void mw_add_descendants(mw_ids *pids)
{
    mw_autovec mw_ids all = mw_list_numbers("/proc");
    mw_autofree uint32_t *parents = mw_zalloc(all.count, sizeof *parents);
    for (size_t i = 0; i < all.count; i++) {
        mw_autobuffer stat = mw_task_file(all.items[i], "stat");
        if (all.items[i] != (uint32_t)getpid() && !mw_ids_have(pids, all.items[i]))
            parents[i] = (uint32_t)mw_proc_field(mw_buffer_text(&stat), MW_STAT_PARENT);
    }
    for (size_t at = 0; at < pids->count; at++) {
        for (size_t i = 0; i < all.count; i++) {
            if (parents[i] != pids->items[at])
                continue;
            parents[i] = 0;
            mw_vec_push(pids, all.items[i]);
        }
    }
}

uint64_t mw_task_io_bytes(uint32_t tid)
{
    mw_autobuffer file = mw_task_file(tid, "io");
    return mw_proc_number(mw_buffer_text(&file), "rchar:") +
           mw_proc_number(mw_buffer_text(&file), "wchar:");
}

uint64_t mw_processor_time_of(uint32_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid((pid_t)pid, &clock) == 0 ? mw_clock_read(clock) : 0;
}

struct mw_activity mw_activity_of(const mw_ids *pids)
{
    const uint64_t jiffy = MW_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    struct mw_activity sum = {0};
    mw_vec_each (pid, pids) {
        mw_autobuffer file = mw_task_file(*pid, "stat");
        for (int i = 0; i < 4; i++) { /* minor/major and user/system, own and children's */
            sum.page_faults += mw_proc_field(mw_buffer_text(&file), MW_STAT_FAULTS + i);
            sum.processor_time += mw_proc_field(mw_buffer_text(&file), MW_STAT_TIMES + i) * jiffy;
        }
        sum.traffic += mw_task_io_bytes(*pid);
    }
    return sum;
}
