/* What /proc says of one thread or process. None of it stops the thread. */
#pragma once

#include "base/buffer.h"
#include "model/threads.h"
#include "sources/process/arch.h"

struct mw_task {
    uint32_t tid;
    uint32_t own_tid; /* in its own pid namespace */
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t tracer_pid;
    uint32_t user;
    char state; /* as in ps */
    char name[64];
    uint64_t switches; /* how often it has left a processor */
};

typedef MW_VEC(uint32_t) mw_ids;

static inline bool mw_ids_have(const mw_ids *ids, uint32_t id)
{
    mw_vec_each (other, ids)
        if (*other == id)
            return true;
    return false;
}

/* Replaces the buffer's contents with a file of /proc/TID. Returns 0 or an errno value. */
int mw_task_file(uint32_t tid, const char *name, struct mw_buffer *ret);

/* Returns false if it is gone, or is a zombie. */
MW_MUST_CHECK bool mw_task_read(uint32_t tid, struct mw_task *ret);

/* Returns false unless it is off the processor, and may be read. */
MW_MUST_CHECK bool mw_task_read_syscall(uint32_t tid, struct mw_syscall *ret,
                                        struct mw_registers *registers_ret);

/* The bytes that its process has read and written. The kernel leaves out send and recv. */
uint64_t mw_task_traffic(uint32_t tid);

mw_ids mw_list_threads(uint32_t pid);

/* Adds the descendants of those in the list, parents first. memwhy itself is left out. */
void mw_add_descendants(mw_ids *pids);

struct mw_activity mw_activity_of(const mw_ids *pids);
