/* The threads of a core dump. All were stopped, so one look is enough. */
#include <signal.h>

#include "sources/process/core_file.h"
#include "sources/process/process.h"
#include "sources/process/waits/scene.h"

/* Reads the tid from struct pthread, since gdb may have run outside the pid namespace. */
static uint32_t own_tid_of(struct mw_target *target, const struct mw_stop *stop)
{
    return mw_target_u32(target,
                         mw_tid_address(target, mw_handle_at(target, stop->thread_pointer)));
}

static void record_owner(const struct mw_core *core, const mw_ids *own_tids, uint32_t own_tid,
                         struct mw_sighting *sighting)
{
    sighting->owner = sighting->is_shared ? MW_OWNER_ALIVE : MW_OWNER_ENDED;
    sighting->owner_tid = own_tid == MW_ENDED_THREAD ? 0 : own_tid;
    for (size_t i = 0; i < own_tids->count; i++) {
        if (own_tids->items[i] == own_tid) {
            sighting->owner = MW_OWNER_ALIVE;
            sighting->owner_tid = (uint32_t)core->threads.items[i].status.pr_pid;
        }
    }
}

struct examined_thread {
    struct mw_capture capture;
    struct mw_blocker blocker;
};

static void read_thread(struct mw_core *core, const struct mw_inspection *inspection,
                        const struct mw_dumped_thread *dumped, struct mw_scene *scene,
                        struct examined_thread *ret)
{
    const struct mw_stop stop = mw_core_stop(core, dumped);
    const uint32_t tid = (uint32_t)dumped->status.pr_pid;
    struct mw_capture *capture = &ret->capture;
    *capture = (struct mw_capture){own_tid_of(&core->target, &stop) ?: tid,
                                   mw_registers_of(&stop.raw), mw_blocking_call(&stop)};
    mw_capture_copy(capture, scene->python);
    mw_capture_unwind(capture, &core->target);
    scene->threads->complete &= capture->memory.size != 0;
    struct mw_thread *thread = mw_vec_push(
        &scene->threads->all,
        {.tid = tid,
         .stack = mw_capture_resolve(capture, scene->python, inspection->with_interpreter)});
    ret->blocker = mw_blocker_of(capture, scene->python);
    mw_blocker_describe(&ret->blocker, &core->target, thread);
    thread->sighting.motion = ret->blocker.wait ? MW_STILL : MW_MOVES;
}

static void read_threads(struct mw_core *core, const struct mw_inspection *inspection,
                         struct mw_scene *scene)
{
    const size_t count = core->threads.count;
    mw_autofree struct examined_thread *examined = mw_zalloc(count, sizeof *examined);
    mw_autovec mw_ids own_tids = {0};
    for (size_t i = 0; i < count; i++) {
        read_thread(core, inspection, &core->threads.items[i], scene, &examined[i]);
        mw_vec_push(&own_tids, examined[i].capture.own_tid);
    }
    struct mw_thread *seen = scene->threads->all.items;
    for (size_t i = 0; i < count; i++)
        mw_scene_add(scene, &seen[i], &examined[i].capture, &examined[i].blocker);
    mw_scene_read(scene);
    mw_scenes_join(&scene, 1);
    mw_vec_each (task, &scene->threads->tasks)
        task->sighting.motion = MW_STILL;
    for (size_t i = 0; i < count; i++) {
        const uint32_t owner = mw_blocker_owner(&examined[i].blocker, scene->python).tid;
        if (owner)
            record_owner(core, &own_tids, owner, &seen[i].sighting);
        if (seen[i].sighting.wait == MW_WAIT_PEER) /* one moment does not show if it moves */
            seen[i].sighting.motion = MW_WAKES;
        mw_capture_deinit(&examined[i].capture);
    }
}

static void add_process(struct mw_core *core, const struct mw_inspection *inspection)
{
    struct mw_threads *threads = mw_zalloc(1, sizeof *threads);
    /* A dump does not say which signals had handlers. */
    *threads =
        (struct mw_threads){.has_sightings = true, .complete = true, .handles_signals = true};
    struct mw_python python;
    mw_python_init(&python, &core->target);
    struct mw_process *process = mw_core_add_process(core, inspection->evidence);
    process->threads = threads;
    process->seen = MW_SEEN_WAITING;
    const struct mw_source_place place = {"", ".", core->date};
    struct mw_scene scene = {&python, process->pid, inspection->evidence->processes.count - 1,
                             threads, .places = {place, place}};
    read_threads(core, inspection, &scene);
    mw_read_lines(&inspection->evidence->stacks, 1, &place);
    mw_actors_deinit(&scene.actors);
    mw_python_deinit(&python);
    /* If the signaled thread was waiting, the signal was sent to get the dump: it is not a
     * crash. */
    const int signal = core->threads.items[0].status.pr_cursig;
    if ((signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
         signal == SIGABRT) &&
        threads->all.count && !threads->all.items[0].sighting.wait) {
        process->ending = MW_SIGNALED;
        process->end_code = (uint32_t)signal;
    }
}

struct mw_error *mw_inspect_core(const struct mw_inspection *inspection, const char *path)
{
    struct mw_core core;
    struct mw_error *error =
        mw_core_init(&core, path, inspection->evidence, inspection->symbolizer);
    if (!error)
        add_process(&core, inspection);
    mw_core_deinit(&core);
    return error;
}
