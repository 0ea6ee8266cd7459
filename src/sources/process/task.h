/* What /proc says of one thread or process. None of it stops the thread. */
#pragma once

#include "base/buffer.h"
#include "model/threads.h"
#include "sources/process/syscalls.h"

struct mw_task {
    uint32_t tid;
    uint32_t own_tid; /* in its own pid namespace */
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t tracer_pid;
    uint32_t user;
    char state; /* as in ps */
    char name[64];
    uint64_t caught_signals; /* bit n - 1 is set if signal n has a handler */
    uint64_t switches;       /* context switches, voluntary or not */
};

typedef MW_VEC(struct mw_task) mw_tasks;
typedef MW_VEC(uint32_t) mw_ids;

static inline bool mw_ids_have(const mw_ids *ids, uint32_t id)
{
    mw_vec_each (other, ids)
        if (*other == id)
            return true;
    return false;
}

/* Returns the contents of /proc/TID/NAME, or an empty buffer if it cannot be read. */
struct mw_buffer mw_task_file(uint32_t tid, const char *name);

/* Returns false if it is gone, or is a zombie. */
MW_MUST_CHECK bool mw_task_read(uint32_t tid, struct mw_task *ret);

/* How many seccomp filters it has, or UINT64_MAX if it has some and the kernel does not say. */
uint64_t mw_task_filter_count(uint32_t tid);

/* Returns false if the thread is running, or if we may not read it. A splice that waits for a pipe
 * is given as the read or the write that it amounts to. */
MW_MUST_CHECK bool mw_task_read_syscall(uint32_t tid, struct mw_syscall *ret,
                                        struct mw_registers *registers_ret);

/* Whether stopping a thread in this call would cut a transfer short, or fail an ioctl. */
bool mw_would_notice_stop(const struct mw_syscall *call);

/* Returns how many bytes it got. */
size_t mw_task_read_memory(uint32_t tid, uint64_t address, void *ret, size_t size);
bool mw_task_write_memory(uint32_t tid, uint64_t address, const void *bytes, size_t size);

/* The bytes that its process has read and written. The kernel leaves out send and recv. */
uint64_t mw_task_io_bytes(uint32_t tid);

/* The names in a folder of /proc that are numbers. */
mw_ids mw_list_numbers(const char *folder);

mw_tasks mw_list_threads(uint32_t pid); /* those that have not ended */

/* Adds the descendants of those in the list, parents first. memwhy itself is left out. */
void mw_add_descendants(mw_ids *pids);

/* Of all its threads, in nanoseconds. */
uint64_t mw_processor_time_of(uint32_t pid);

struct mw_activity mw_activity_of(const mw_ids *pids);

/* Says why reading or tracing the task failed with errno value `error`, and what would help.
 * `alternative` is a way that needs no more rights, such as "use `memwhy run`", or NULL. Free the
 * result. */
char *mw_explain_refusal(const struct mw_task *task, int error, const char *alternative);
