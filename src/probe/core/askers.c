#include "probe/core/askers.h"

#include "probe/core/lock.h"
#include "probe/core/memory.h"
#include "probe/heap/sample.h"
#include "probe/python/stack.h"
#include "probe/unwind/module_kinds.h"
#include "probe/unwind/modules.h"

enum { LIBRARY_COUNT = MW_MOST_KNOWN_MODULES + 1 };

struct mw_library *mw_libraries;

bool mw_askers_reset(void)
{
    return (mw_libraries = mw_memory_take(LIBRARY_COUNT * sizeof *mw_libraries));
}

/* 0 for a frame in no file or in the interpreter. */
static uint32_t library_of(uint32_t id)
{
    const struct mw_ledger_frame *frame = mw_modules_frame_at(id);
    return frame->tag == MW_FRAME_NATIVE && frame->module + 1 < LIBRARY_COUNT ? frame->module + 1
                                                                              : 0;
}

static enum mw_module_kind kind_of(uint32_t frame)
{
    const uint32_t library = library_of(frame);
    return library ? mw_module_kind_of(library - 1) : MW_MODULE_UNKNOWN;
}

bool mw_is_runtimes_frame(uint32_t frame)
{
    return kind_of(frame) == MW_MODULE_RUNTIME;
}

bool mw_is_users_frame(uint32_t frame, bool is_python)
{
    return is_python ? mw_modules_frame_at(frame)->tag == MW_FRAME_PYTHON
                     : kind_of(frame) == MW_MODULE_EXECUTABLE;
}

static struct mw_stack_role asker_of(const struct mw_walker *walker, uint64_t users_hash)
{
    uint32_t at = walker->depth - 1;
    while (at && mw_is_runtimes_frame(walker->stack[at].frame))
        at--;
    if (kind_of(walker->stack[at].frame) != MW_MODULE_LIBRARY)
        return (struct mw_stack_role){0};
    return (struct mw_stack_role){library_of(walker->stack[at].frame) % LIBRARY_COUNT, false,
                                  (uint32_t)(mw_mix(users_hash) >> 32) % (1 << 21)};
}

/* It belongs to the library whose function it was started with. */
static struct mw_stack_role worker_of(const struct mw_walker *walker)
{
    uint32_t at = 0;
    while (at + 1 < walker->depth && mw_is_runtimes_frame(walker->stack[at].frame))
        at++;
    if (!at || kind_of(walker->stack[at].frame) != MW_MODULE_LIBRARY || mw_single_threaded())
        return (struct mw_stack_role){0};
    const uint32_t library = library_of(walker->stack[at].frame);
    mw_poke(mw_libraries[library].has_workers, true);
    return (struct mw_stack_role){library % LIBRARY_COUNT, true};
}

struct mw_stack_role mw_role_of(const struct mw_walker *walker)
{
    /* Sampling would miss most askers, and a suppression must match one thread's own stack. */
    if (MW_IS_CHECKING || mw_sampling.interval || !walker->depth)
        return (struct mw_stack_role){0};
    const uint64_t python_hash = mw_python_stack_latest_hash(walker);
    if (python_hash)
        return asker_of(walker, python_hash);
    for (uint32_t at = walker->depth; at-- > 0;) {
        const uint32_t frame = walker->stack[at].frame;
        if (frame == MW_FRAME_INTERPRETER)
            return (struct mw_stack_role){0};
        if (kind_of(frame) == MW_MODULE_EXECUTABLE)
            return asker_of(walker, walker->stack[at].hash);
    }
    return worker_of(walker);
}

void mw_note_asker(struct mw_stack_role role, uint32_t site)
{
    struct mw_asker asker = mw_latest_asker(role);
    if (asker.site && asker.users_hash == role.users_hash)
        return;
    asker = (struct mw_asker){site, role.users_hash};
    /* Publishes the site, whose stack a worker will read. */
    __atomic_store(&mw_libraries[role.library].latest, &asker, __ATOMIC_RELEASE);
}

struct mw_asker mw_latest_asker(struct mw_stack_role role)
{
    struct mw_asker asker;
    __atomic_load(&mw_libraries[role.library].latest, &asker, __ATOMIC_ACQUIRE);
    return asker;
}
