/* The calls in which the ranks of a job wait for each other: MPI's, and torch.distributed's. */
#include "sources/process/waits/ranks.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "catalog/calls.h"
#include "catalog/components.h"
#include "ledger/layout.h"
#include "model/names.h"
#include "sources/process/waits/scene.h"

enum { LEAST_SAMPLES = 3, HASHED_STACK = 16 << 10, HASHED_SLOTS = 64 };

/* The position of the outermost frame in such a call, or the count of frames. */
static size_t find_native_call(struct mw_target *target, const struct mw_native_stack *stack,
                               struct mw_buffer *name_ret)
{
    struct mw_stacks *stacks = &target->evidence->stacks;
    for (size_t at = stack->frames.count; at-- > 0;) {
        const uint64_t address = stack->frames.items[at].address;
        const struct mw_module *module = mw_module_at(target, address);
        const char *symbol = mw_function_at(target, address);
        if (!symbol || !mw_matches_any(symbol, mw_peer_symbols))
            continue;
        const mw_frame_id frame = mw_binary_name(module->binary, address - module->bias, stacks);
        mw_buffer_resize(name_ret, 0);
        mw_add_short_name(name_ret, mw_equal(symbol, MW_OPEN_MPI_FINALIZE)
                                        ? "MPI_Finalize"
                                        : mw_frame_at(stacks, frame)->function ?: symbol);
        return at;
    }
    return stack->frames.count;
}

static uint32_t size_of_world(const struct mw_python *python, const struct mw_call_frame *call)
{
    const struct mw_entries groups = mw_python_contents(
        python,
        mw_python_look_up(python, mw_python_globals(python, call->address), "_pg_group_ranks"));
    return groups.count
               ? mw_target_u32(python->target, mw_python_value(python, groups, 0) + MW_PY_LENGTH)
               : 0;
}

void mw_read_peer_waits(struct mw_scene *scene)
{
    mw_vec_each (actor, &scene->actors) {
        struct mw_thread *seen = actor->seen;
        if (mw_wait_kinds[seen->sighting.wait].waker == MW_BY_HOLDER)
            continue;
        const struct mw_call_frame *torch = mw_find_call(scene, actor, MW_TORCH_COLLECTIVES, "*");
        const struct mw_native_stack *stack = &actor->capture->native;
        mw_autobuffer name = {0};
        if (torch) {
            seen->call = mw_frame_of_call(scene, torch)->function;
            scene->threads->job_size =
                size_of_world(scene->python, torch) ?: scene->threads->job_size;
        } else if (find_native_call(scene->python->target, stack, &name) < stack->frames.count) {
            seen->call =
                mw_intern(mw_scene_stacks(scene), name.bytes + mw_starts_with(name.bytes, "PMPI_"));
        } else {
            continue;
        }
        seen->sighting.wait = MW_WAIT_PEER;
        seen->parties.count = 0;
    }
}

/* A rank that was forked or spawned is given its number as an argument, not by a launcher. */
static bool find_rank(const struct mw_scene *scene, const struct mw_actor *main, uint64_t *ret)
{
    const struct mw_python *python = scene->python;
    const struct mw_call_frame *start =
        mw_find_call(scene, main, "*/torch/multiprocessing/spawn.py", "_wrap");
    for (size_t at = 0; at < main->frames.count; at++) {
        const struct mw_call_frame *call = &main->frames.items[at];
        if (!mw_is_installed(mw_frame_of_call(scene, call)) &&
            mw_python_number(python, mw_python_local(python, call->address, "rank"), ret))
            return true;
    }
    return start && mw_python_number(python, mw_python_local(python, start->address, "i"), ret);
}

void mw_find_python_ranks(struct mw_scene *const *scenes, size_t count)
{
    bool is_needed = false;
    for (size_t i = 0; i < count; i++)
        mw_vec_each (actor, &scenes[i]->actors)
            is_needed |=
                actor->seen->sighting.wait == MW_WAIT_PEER && !mw_scene_process(scenes[i])->rank;
    for (size_t i = 0; i < count && is_needed; i++) {
        uint64_t rank;
        if (!mw_scene_process(scenes[i])->rank && scenes[i]->actors.count &&
            find_rank(scenes[i], scenes[i]->actors.items, &rank))
            mw_scene_process(scenes[i])->rank =
                mw_intern_format(mw_scene_stacks(scenes[i]), "%" PRIu64, rank);
    }
}

static uint64_t hash_python(const struct mw_capture *capture, const struct mw_python *python)
{
    uint64_t hash = 0;
    mw_vec_each (thread, &python->threads) {
        uint64_t frame =
            thread->tid == capture->own_tid ? mw_python_top(python->memory, thread->state) : 0;
        for (size_t depth = 0; frame && depth < MW_DEEPEST_STACK; depth++) {
            const struct mw_slots slots = mw_python_slots(python, frame);
            for (uint64_t at = 0; at < mw_min(slots.count, HASHED_SLOTS); at++)
                hash = mw_mix(hash + mw_python_slot(python, slots, at));
            struct mw_python_frame found;
            frame = mw_python_step(python->memory, frame, &found);
            hash = mw_mix(hash + (uint32_t)found.position);
        }
    }
    return hash;
}

/* A loop keeps its counter in the caller's registers, on its stack or among Python's variables. */
static uint64_t hash_caller(const struct mw_capture *capture, const struct mw_python *python)
{
    const struct mw_native_stack *stack = &capture->native;
    mw_autobuffer name = {0};
    const size_t caller = find_native_call(python->target, stack, &name) + 1;
    uint64_t hash = hash_python(capture, python);
    if (caller >= stack->frames.count)
        return hash;
    const struct mw_registers *registers = &stack->frames.items[caller].registers;
    const uint64_t start = registers->values[MW_SP] - capture->registers.values[MW_SP];
    const uint64_t size =
        mw_vec_last(&stack->frames)->registers.values[MW_SP] - registers->values[MW_SP];
    if (start < capture->memory.size)
        hash =
            mw_hash_bytes(capture->memory.bytes + start,
                          mw_min(mw_min(size, HASHED_STACK), capture->memory.size - start), hash);
    return mw_hash_bytes(registers->values, sizeof registers->values, hash);
}

/* libc's variants of memcpy have no exported names. */
static bool is_transferring(const struct mw_capture *capture, struct mw_target *target)
{
    const uint64_t address = capture->registers.values[MW_PC];
    const struct mw_module *module = mw_module_at(target, address);
    const char *symbol = mw_function_at(target, address);
    return symbol ? mw_matches_any(symbol, mw_transfer_functions) : module && module->is_libc;
}

void mw_spin_sample(struct mw_spin *spin, const struct mw_capture *capture,
                    const struct mw_python *python)
{
    const uint64_t state = hash_caller(capture, python);
    spin->has_returned |= spin->samples++ && state != spin->state;
    spin->transfers += is_transferring(capture, python->target);
    spin->state = state;
}

/* Reading a page that the process has not touched would allocate it. */
uint64_t mw_hash_mail(struct mw_target *target)
{
    enum { MOST_PAGES = 1024, PRESENT_BIT = 63 };
    mw_autofree char *path = mw_format("%s/pagemap", target->folder);
    mw_autoclose int pages = open(path, O_RDONLY | O_CLOEXEC);
    const size_t size = target->page_size;
    mw_autofree char *page = mw_zalloc(1, size);
    uint64_t hash = 0;
    mw_vec_each (mapping, &target->mappings) {
        if (!mapping->is_shared || !mapping->is_writable ||
            !mw_matches_any(mapping->path,
                            MW_PATTERNS("/dev/shm/*", "/tmp/*", "/SYSV*", "/memfd:*")) ||
            strstr(mapping->path, MW_LEDGER_SUFFIX))
            continue;
        uint64_t states[MOST_PAGES];
        const size_t count = mw_min((mapping->end - mapping->start) / size, MOST_PAGES);
        const ssize_t got = pread(pages, states, count * sizeof *states,
                                  (off_t)(mapping->start / size * sizeof *states));
        for (size_t at = 0; at < (size_t)mw_max(got, 0) / sizeof *states; at++) {
            if (states[at] >> PRESENT_BIT &&
                target->fetch(target, mapping->start + at * size, page, size) == size)
                hash = mw_hash_bytes(page, size, hash);
        }
    }
    return hash;
}

enum mw_motion mw_spin_motion(const struct mw_spin *spin, struct mw_target *target)
{
    if (spin->has_returned)
        return MW_MOVES;
    return spin->samples < LEAST_SAMPLES || spin->transfers * 2 >= spin->samples ||
                   spin->mail != mw_hash_mail(target)
               ? MW_WAKES
               : MW_STILL;
}
