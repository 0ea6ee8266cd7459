#include "sources/process/waits/scene.h"

#include "catalog/runtimes.h"
#include "catalog/waits.h"

/* With more candidates than this, a lock's holder is as good as unknown. */
enum { MOST_PARTIES = 64 };

static void add_found_frame(const struct mw_python *python, struct mw_found_frame found,
                            mw_call_frames *frames)
{
    const mw_frame_id id = mw_python_resolve(python, found.frame);
    if (id)
        mw_vec_push(frames, {found.address, found.frame, id});
}

void mw_add_call_frame(const struct mw_python *python, uint64_t address, mw_call_frames *frames)
{
    struct mw_found_frame found = {address};
    mw_python_step(python->memory, address, &found.frame);
    add_found_frame(python, found, frames);
}

/* The frames come from the capture. The thread may be running again, and a walk could go astray. */
void mw_scene_add(struct mw_scene *scene, struct mw_thread *seen, const struct mw_capture *capture,
                  struct mw_blocker *blocker)
{
    struct mw_actor *actor = mw_vec_push(&scene->actors, {seen, capture, blocker});
    mw_vec_each (found, &capture->python)
        add_found_frame(scene->python, *found, &actor->frames);
}

void mw_actors_deinit(mw_actors *actors)
{
    mw_vec_each (actor, actors) {
        mw_vec_deinit(&actor->frames);
        mw_vec_deinit(&actor->blocks);
    }
    mw_vec_deinit(actors);
}

const struct mw_call_frame *mw_find_call(const struct mw_scene *scene, const struct mw_actor *actor,
                                         const char *file, const char *function)
{
    for (size_t at = actor->frames.count; at-- > 0;) {
        const struct mw_frame *frame = mw_frame_of_call(scene, &actor->frames.items[at]);
        if (mw_matches_any(frame->function, MW_PATTERNS(function)) &&
            mw_matches_any(frame->file, MW_PATTERNS(file)))
            return &actor->frames.items[at];
    }
    return NULL;
}

struct mw_actor *mw_actor_by_handle(const struct mw_scene *scene, uint64_t handle)
{
    struct mw_target *target = scene->python->target;
    const uint32_t own_tid = mw_target_u32(target, mw_tid_address(target, handle));
    mw_vec_each (actor, &scene->actors)
        if (actor->capture->own_tid == own_tid)
            return actor;
    return NULL;
}

static bool awaits_a_lock(const struct mw_actor *actor)
{
    const enum mw_wait wait = actor->seen->sighting.wait;
    return wait == MW_WAIT_SEMAPHORE || mw_wait_kinds[wait].waker == MW_BY_HOLDER;
}

/* Python's waiters sleep on different addresses for one lock. */
static uint64_t lock_of(const struct mw_actor *actor)
{
    return actor->awaited ?: actor->seen->lock_address;
}

static void add_party(const struct mw_scene *scene, const struct mw_actor *waiter,
                      const struct mw_actor *actor, struct mw_clue clue)
{
    mw_vec_push(&waiter->seen->parties, mw_party_of(scene, actor, clue.basis))->line = clue.line;
}

/* An address on a stack is a weak clue, and the holder may have none. So any thread remains a
 * party, unless a candidate waits for a lock itself, as the members of a cycle do. */
static void add_weak_candidates(const struct mw_scene *scene, const struct mw_actor *waiter,
                                const struct mw_clue *clues)
{
    const bool is_semaphore = waiter->seen->sighting.wait == MW_WAIT_SEMAPHORE;
    bool has_clue = false;
    bool suggests_cycle = false;
    mw_vec_each (actor, &scene->actors) {
        const struct mw_clue clue = clues[actor - scene->actors.items];
        const bool is_locking = awaits_a_lock(actor);
        /* Any thread may post a semaphore, so there only a possible cycle is of interest. */
        if (lock_of(actor) == lock_of(waiter) ||
            !(is_semaphore ? clue.basis && is_locking : clue.basis || is_locking))
            continue;
        add_party(scene, waiter, actor, clue);
        has_clue |= clue.basis;
        suggests_cycle |= clue.basis && is_locking && !is_semaphore;
    }
    if (!has_clue)
        waiter->seen->parties.count = 0;
    else if (!suggests_cycle)
        mw_vec_push(&waiter->seen->parties, {scene->pid});
}

void mw_infer_holders(const struct mw_scene *scene, const struct mw_actor *waiter,
                      const struct mw_clue *clues)
{
    mw_wait_parties *parties = &waiter->seen->parties;
    mw_vec_each (actor, &scene->actors)
        if (clues[actor - scene->actors.items].basis >= MW_TAKEN)
            add_party(scene, waiter, actor, clues[actor - scene->actors.items]);
    if (!parties->count)
        add_weak_candidates(scene, waiter, clues);
    else
        waiter->seen->needs_all = parties->count <= waiter->seen->sighting.readers;
    if (parties->count > MOST_PARTIES && !waiter->seen->needs_all)
        mw_vec_deinit(parties);
}

/* Only a runtime with locks of its own is noted. */
static void note_runtime(const struct mw_scene *scene)
{
    struct mw_target *target = scene->python->target;
    const struct mw_module *program = mw_module_at(target, target->program_address);
    mw_autobuffer head = {0};
    mw_target_copy(target, program ? program->start : 0, MW_SMALLEST_PAGE, &head);
    const struct mw_runtime *runtime = mw_runtime_in("", head.bytes, head.size);
    mw_vec_each (mapping, &target->mappings)
        if (!runtime && mapping->path && !mapping->offset)
            runtime = mw_runtime_in(mapping->path, NULL, 0);
    if (runtime && mw_hang_advice_for(runtime->name))
        mw_scene_process(scene)->runtime = mw_intern(mw_scene_stacks(scene), runtime->name);
}

void mw_scene_read(struct mw_scene *scene)
{
    note_runtime(scene);
    mw_read_python_waits(scene);
    mw_read_peer_waits(scene);
    mw_find_native_holders(scene);
}

void mw_scenes_join(struct mw_scene *const *scenes, size_t count)
{
    mw_find_python_holders(scenes, count);
    mw_find_python_ranks(scenes, count);
    for (size_t i = 0; i < count; i++)
        mw_read_tasks(scenes[i]);
}
