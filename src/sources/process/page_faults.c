#include "sources/process/page_faults.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/procfs.h"
#include "sources/process/capture.h"
#include "sources/process/pause.h"
#include "sources/process/task.h"

#define LONGEST_STOP_WAIT (50 * MW_MILLISECOND)

struct hunt {
    struct mw_target target; /* must be first: read_memory casts it back */
    const struct mw_fault_request *request;
    struct mw_task task;
    struct mw_python python;
    struct mw_capture capture;
    bool has_caught;
};

static size_t read_memory(struct mw_target *target, uint64_t address, void *ret, size_t size)
{
    return mw_task_read_memory(((struct hunt *)target)->task.tid, address, ret, size);
}

static int open_counters(const struct mw_task *task)
{
    mw_autofree char *path = mw_format("/proc/%u/task/%u/stat", task->pid, task->tid);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static uint64_t read_faults(int counters)
{
    char stat[512] = "";
    return pread(counters, stat, sizeof stat - 1, 0) > 0 ? mw_proc_field(stat, MW_STAT_FAULTS) : 0;
}

/* A thread's chance is its share of the faults so far. */
static bool draw_thread(uint32_t pid, struct mw_task *ret)
{
    mw_autovec mw_tasks threads = mw_list_threads(pid);
    uint64_t total = 0;
    mw_vec_each (thread, &threads) {
        mw_autoclose int counters = open_counters(thread);
        const uint64_t faults = read_faults(counters);
        total += faults;
        if (faults && mw_mix(mw_now()) % total < faults)
            *ret = *thread;
    }
    return total;
}

static bool await_fault(const struct hunt *hunt)
{
    mw_autoclose int counters = open_counters(&hunt->task);
    const uint64_t before = read_faults(counters);
    for (const uint64_t deadline = mw_now() + hunt->request->longest_wait; mw_now() < deadline;) {
        if (read_faults(counters) > before)
            return true;
        if (hunt->request->naps)
            mw_sleep(20 * MW_MICROSECOND);
    }
    return false;
}

static bool is_at_wanted_page(const struct hunt *hunt, const struct mw_stop *stop)
{
    const struct mw_registers registers = mw_registers_of(&stop->raw);
    bool has_address = false;
    for (size_t number = 0; number < MW_REGISTER_COUNT; number++)
        has_address |= hunt->request->is_wanted(registers.values[number], hunt->request->context);
    /* A thread at the edge of a system call, even a finished one, touches no page. */
    return has_address && stop->call.number == MW_NO_SYSCALL;
}

static void stop_at_fault(void *context)
{
    struct hunt *hunt = context;
    struct mw_pause pause = {hunt->task.tid};
    if (!await_fault(hunt) || ptrace(PTRACE_SEIZE, pause.tid, NULL, NULL) != 0 ||
        ptrace(PTRACE_INTERRUPT, pause.tid, NULL, NULL) != 0)
        return;
    for (const uint64_t deadline = mw_now() + LONGEST_STOP_WAIT; !mw_pause_has_begun(&pause);) {
        if (mw_now() > deadline)
            return;
        mw_sleep(20 * MW_MICROSECOND);
    }
    if (pause.error || !is_at_wanted_page(hunt, &pause.stop))
        return;
    hunt->capture.own_tid = hunt->task.own_tid;
    hunt->capture.registers = mw_registers_of(&pause.stop.raw);
    mw_capture_copy(&hunt->capture, &hunt->python);
    hunt->has_caught = true;
}

static void trace(void *hunt)
{
    (void)!mw_attempt(stop_at_fault, hunt);
}

mw_stack mw_catch_page_fault(const struct mw_fault_request *request)
{
    struct hunt hunt = {{request->evidence, request->symbolizer, .fetch = read_memory}, request};
    if (!draw_thread(request->pid, &hunt.task))
        return 0;
    hunt.target.folder = mw_format("/proc/%u", hunt.task.tid);
    mw_target_list_mappings(&hunt.target, hunt.task.tid);
    mw_python_init(&hunt.python, &hunt.target);
    mw_stack stack = 0;
    if (mw_run_tracer(trace, &hunt) && hunt.has_caught) {
        mw_capture_unwind(&hunt.capture, &hunt.target);
        stack = mw_capture_resolve(&hunt.capture, &hunt.python, false);
    }
    mw_capture_deinit(&hunt.capture);
    mw_python_deinit(&hunt.python);
    mw_target_deinit(&hunt.target);
    return stack;
}
