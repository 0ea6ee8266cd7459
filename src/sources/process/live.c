#include "sources/process/live.h"

#include "base/clock.h"
#include "base/file.h"
#include "sources/process/identity.h"

/* The intervals between looks double, and add up to the watch time. */
enum { LATER_LOOKS = 5 };

static size_t read_memory(struct mw_target *target, uint64_t address, void *ret, size_t size)
{
    const ssize_t got = pread(((struct mw_live *)target)->memory, ret, size, (off_t)address);
    return (size_t)mw_max(got, 0);
}

/* Adds the process and its stacks to the evidence. It may add the process even if it fails. */
static struct mw_error *live_init(struct mw_live *live, const struct mw_inspection *inspection,
                                  uint32_t pid)
{
    *live =
        (struct mw_live){{inspection->evidence, inspection->symbolizer, .fetch = read_memory}, -1};
    struct mw_error *error = mw_find_process(pid, &live->task);
    if (error)
        return error;
    mw_autovec mw_tasks tasks = mw_list_threads(live->task.pid);
    mw_vec_each (thread, &tasks) {
        mw_hash_add(&live->thread_index, mw_mix(thread->own_tid), live->threads.count);
        mw_vec_push(&live->threads, {*thread, {thread->own_tid}});
    }
    live->target.folder = mw_format("/proc/%u", live->task.tid);
    live->seen = mw_zalloc(1, sizeof *live->seen);
    live->seen->has_sightings = live->seen->is_live = true;
    mw_add_running_process(&live->task, inspection->evidence)->threads = live->seen;
    struct mw_stacks *stacks = &inspection->evidence->stacks;
    mw_vec_each (thread, &live->threads)
        mw_vec_push(&live->seen->all, {.tid = thread->task.tid,
                                       .name = mw_intern(stacks, thread->task.name),
                                       .sighting.state = thread->task.state});
    if ((error = mw_open_memory(&live->task, MW_HANG_ALTERNATIVE, &live->memory)))
        return error;

    live->io_bytes = mw_task_io_bytes(live->task.tid);
    mw_target_list_mappings(&live->target, live->task.tid);
    mw_python_init(&live->python, &live->target);
    const mw_frame_id first_new = (mw_frame_id)stacks->frames.count;
    mw_live_capture(live, inspection);
    struct mw_source_place places[MW_SOURCE_PLACES];
    mw_find_source_places(&live->task, stacks, places);
    for (size_t i = 0; i < MW_SOURCE_PLACES; i++)
        mw_read_lines(stacks, first_new, &places[i]);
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
            mw_note_unread(inspection->evidence, error);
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
