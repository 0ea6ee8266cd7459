#include "sources/process/live.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/procfs.h"
#include "base/text.h"
#include "ledger/environment.h"
#include "symbols/lines.h"

/* The intervals between looks double, and add up to the watch time. */
enum { LATER_LOOKS = 5 };

static size_t read_memory(struct mw_target *target, uint64_t address, void *ret, size_t size)
{
    const ssize_t got = pread(((struct mw_live *)target)->memory, ret, size, (off_t)address);
    return (size_t)mw_max(got, 0);
}

static void read_environment(struct mw_live *live, struct mw_process *process)
{
    mw_autobuffer file = mw_task_file(live->task.tid, "environ");
    mw_autofree MW_VEC(char *) variables = {0};
    for (size_t at = 0; at < file.size; at += strlen(file.bytes + at) + 1)
        mw_vec_push(&variables, file.bytes + at);
    mw_vec_push(&variables, NULL);
    process->rank = mw_intern(&live->target.evidence->stacks, mw_environment_rank(variables.items));
    live->first_folder =
        mw_intern(&live->target.evidence->stacks, mw_environment_get(variables.items, "PWD"));
}

static void read_lines(const struct mw_live *live, mw_frame_id first, uint64_t birth)
{
    const uint64_t jiffy = MW_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    const uint64_t date =
        mw_clock_read(CLOCK_REALTIME) - mw_clock_read(CLOCK_BOOTTIME) + (birth + 1) * jiffy;
    mw_autofree char *root = mw_format("%s/root", live->target.folder);
    mw_autofree char *folder = mw_format("%s/cwd", live->target.folder);
    mw_autofree char *first_folder = mw_format("%s%s", root, live->first_folder ?: "");
    mw_read_lines(&live->target.evidence->stacks, first,
                  &(struct mw_source_place){root, folder, date});
    mw_read_lines(&live->target.evidence->stacks, first,
                  &(struct mw_source_place){root, first_folder, date});
}

static void add_process(struct mw_live *live, bool is_forked)
{
    struct mw_evidence *evidence = live->target.evidence;
    live->seen = mw_zalloc(1, sizeof *live->seen);
    live->seen->has_sightings = live->seen->is_live = true;
    struct mw_process *process = mw_vec_push(
        &evidence->processes, {live->task.pid, live->task.parent_pid, .forked = is_forked,
                               .ending = MW_RUNNING, .threads = live->seen});
    read_environment(live, process);
    mw_autobuffer words = mw_task_file(live->task.tid, "cmdline");
    if (!words.size)
        mw_buffer_puts(&words, live->task.name);
    mw_process_set_command(&evidence->stacks, words.bytes, mw_min(words.size, 4 * MW_KIB), process);
}

/* Lists the live threads. The main thread may have exited before the others. */
static struct mw_error *list_threads(struct mw_live *live, uint32_t pid)
{
    struct mw_task task;
    if (!mw_task_read(pid, &task) && !task.pid)
        return mw_error_create("there is no process %u", pid);
    mw_autovec mw_tasks tasks = mw_list_threads(task.pid);
    mw_vec_each (thread, &tasks) {
        mw_hash_add(&live->thread_index, mw_mix(thread->own_tid), live->threads.count);
        mw_vec_push(&live->threads, {*thread, {thread->own_tid}});
    }
    if (!live->threads.count)
        return mw_error_create("process %u has ended, and its parent has yet to collect it", pid);
    live->task = live->threads.items[0].task;
    return NULL;
}

static struct mw_error *open_memory(struct mw_live *live)
{
    mw_autofree char *path = mw_format("%s/mem", live->target.folder);
    if ((live->memory = open(path, O_RDONLY | O_CLOEXEC)) < 0) {
        mw_autofree char *cause = mw_explain_refusal(&live->task, errno);
        return mw_error_create("cannot read process %u: %s", live->task.pid, cause);
    }
    mw_autofree char *program = mw_format("%s/exe", live->target.folder);
    mw_autobuffer head = {0};
    if (mw_file_read(program, EI_NIDENT, &head) || head.size < EI_NIDENT ||
        head.bytes[EI_CLASS] == ELFCLASS64)
        return NULL;
    close(live->memory);
    live->memory = -1;
    return mw_error_create("cannot read process %u: it is a 32-bit program", live->task.pid);
}

/* Adds the process and its stacks to the evidence. It may add the process even if it fails. */
static struct mw_error *live_init(struct mw_live *live, const struct mw_inspection *inspection,
                                  uint32_t pid)
{
    *live =
        (struct mw_live){{inspection->evidence, inspection->symbolizer, .fetch = read_memory}, -1};
    struct mw_error *error = list_threads(live, pid);
    if (error)
        return error;
    mw_autobuffer stat = mw_task_file(live->task.pid, "stat");
    const uint64_t flags = mw_proc_field(mw_buffer_text(&stat), MW_STAT_FLAGS);
    if (flags & MW_KERNEL_THREAD)
        return mw_error_create("%u is a thread of the kernel's", pid);
    live->target.folder = mw_format("/proc/%u", live->task.tid);
    add_process(live, flags & MW_FORKED_WITHOUT_EXEC);
    struct mw_stacks *stacks = &inspection->evidence->stacks;
    mw_vec_each (thread, &live->threads)
        mw_vec_push(&live->seen->all, {.tid = thread->task.tid,
                                       .name = mw_intern(stacks, thread->task.name),
                                       .sighting.state = thread->task.state});
    if ((error = open_memory(live)))
        return error;

    live->io_bytes = mw_task_io_bytes(live->task.tid);
    mw_target_list_mappings(&live->target, live->task.tid);
    mw_python_init(&live->python, &live->target);
    const mw_frame_id first_new = (mw_frame_id)stacks->frames.count;
    mw_live_capture(live, inspection);
    read_lines(live, first_new, mw_proc_birth(mw_buffer_text(&stat)));
    return NULL;
}

static void live_deinit(struct mw_live *live)
{
    mw_vec_each (thread, &live->threads)
        mw_capture_deinit(&thread->capture);
    mw_vec_deinit(&live->threads);
    mw_vec_deinit(&live->newcomers);
    mw_hash_deinit(&live->thread_index);
    mw_python_deinit(&live->python);
    mw_target_deinit(&live->target);
    mw_close_at(&live->memory);
}

static void watch(struct mw_live *lives, size_t count, uint64_t start, uint64_t watch_time)
{
    bool is_settled = false;
    for (unsigned look = 0; look < LATER_LOOKS && !is_settled; look++) {
        const uint64_t interval = (watch_time << look) / ((1 << LATER_LOOKS) - 1);
        mw_sleep(look ? interval : mw_rest(interval, mw_now() - start)); /* symbols took time */
        is_settled = true;
        for (size_t i = 0; i < count; i++)
            is_settled &= lives[i].memory < 0 || mw_live_look_again(&lives[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (lives[i].memory < 0)
            continue;
        lives[i].seen->watch_time = mw_now() - start;
        mw_live_conclude(&lives[i]);
    }
}

static bool is_listed(const struct mw_live *lives, size_t count, uint32_t pid)
{
    struct mw_task task;
    pid = mw_task_read(pid, &task) ? task.pid : pid;
    for (size_t i = 0; i < count; i++)
        if (lives[i].task.pid == pid)
            return true;
    return false;
}

struct mw_error *mw_inspect_processes(const struct mw_inspection *inspection, const mw_ids *named)
{
    mw_autovec mw_ids pids = {0};
    mw_vec_each (pid, named)
        mw_vec_push(&pids, *pid);
    if (inspection->with_descendants)
        mw_add_descendants(&pids);

    mw_autofree struct mw_live *lives = mw_zalloc(pids.count, sizeof *lives);
    struct mw_error *first_error = NULL;
    size_t count = 0;
    bool has_any = false;
    const uint64_t start = mw_now();
    for (size_t i = 0; i < pids.count; i++) {
        if (is_listed(lives, count, pids.items[i]))
            continue;
        struct mw_error *error = live_init(&lives[count], inspection, pids.items[i]);
        has_any |= !error;
        if (error && (i < named->count || lives[count].seen)) /* descendants may just end */
            mw_evidence_gap(inspection->evidence, "unread", NULL, "%c%s.",
                            *error->message - ('a' - 'A') * (*error->message >= 'a'),
                            error->message + 1);
        count++;
        if (first_error)
            mw_error_destroy(error);
        else
            first_error = error;
    }
    watch(lives, count, start, has_any ? inspection->watch_time : 0);
    for (size_t i = 0; i < count; i++)
        live_deinit(&lives[i]);
    if (has_any)
        mw_error_destroy(first_error);
    return has_any ? NULL : first_error;
}
