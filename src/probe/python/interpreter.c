#include "probe/python/interpreter.h"

#include <unistd.h>

#include "arch/decode.h"
#include "base/text.h"
#include "probe/core/launch.h"
#include "probe/core/store.h"
#include "probe/core/sys.h"
#include "probe/probe.h"
#include "probe/unwind/cfi.h"

enum { KEYS_SEARCHED = 256, MOST_SEARCHES = 1000, FRAMES_CHECKED = 8 };

MW_PER_IMAGE struct mw_interpreter mw_interpreter;

static MW_PER_IMAGE struct found {
    const struct link_map *link;
    const struct mw_python_layout *layout; /* points to `described`, unless it is not known */
    struct mw_python_layout described;
    bool has_run; /* its evaluator has been on a stack */
    uintptr_t code_type;
    struct mw_code_range evaluator[2]; /* and the cold part that the compiler splits off */
    uint32_t searches;
    size_t thread_locals_size;
} found;

/* An executable that uses a library's variable has a copy of it, which is then the one in use. */
static void *variable(const struct link_map *link, const char *name)
{
    return mw_linker_defined_in(mw_linker_first(), name) ?: mw_linker_defined_in(link, name);
}

bool mw_is_free_threaded_python(const struct link_map *link)
{
    const char *runtime = variable(link, "_PyRuntime");
    return runtime && mw_python_is_free_threaded(runtime);
}

static const struct mw_python_layout *layout_of(const struct link_map *link, const char *runtime)
{
    const unsigned long *version = variable(link, "Py_Version");
    if (version)
        return runtime && mw_python_describe(*version, runtime, &found.described) ? &found.described
                                                                                  : NULL;
    unsigned minor = MW_PYTHON_NEWEST_MARKED;
    while (minor >= MW_PYTHON_OLDEST && !mw_linker_defined_in(link, mw_python_marker(minor)))
        minor--;
    return mw_python_layout(minor);
}

/* The cold part has no symbol. A majority vote finds it: most branches out go there. */
static struct mw_code_range find_cold_part(const struct mw_object *object, struct mw_code_range hot)
{
    struct mw_code_range leader = {0};
    size_t lead = 0;
    for (uintptr_t at = hot.start; at + MW_LONGEST_CALL <= hot.start + hot.size; at++) {
        const uintptr_t target = mw_branch_at((const uint8_t *)at, at);
        if (target < object->start || target >= object->end || mw_code_range_has(hot, target))
            continue;
        if (mw_code_range_has(leader, target))
            lead++;
        else if (lead)
            lead--;
        else
            lead = mw_cfi_find_function(object, target, &leader);
    }
    return lead > 2 ? leader : (struct mw_code_range){0};
}

void mw_interpreter_consider(const struct mw_object *object, const char *path, uint32_t module)
{
    const struct link_map *link = object->link;
    /* greenlet overwrites the C stack, where 3.11 and 3.12 keep the way to their frames, and calls
     * free before it has told the interpreter. Only `check` takes the stack of a free. */
    if (MW_IS_CHECKING && found.layout && found.layout->thread.cframe_top >= 0 &&
        mw_starts_with(mw_basename(path), "_greenlet."))
        mw_poke(mw_interpreter.greenlet, module + 1);
    if (found.link || !mw_linker_defined_in(link, "PyEval_EvalFrameEx"))
        return;
    const char *runtime = variable(link, "_PyRuntime");
    const struct mw_python_layout *layout = layout_of(link, runtime);
    found.link = link;
    found.code_type = (uintptr_t)variable(link, "PyCode_Type");
    if (!layout || !runtime || !found.code_type ||
        !mw_cfi_find_function(object, (uintptr_t)mw_linker_defined_in(link, MW_PY_EVALUATOR),
                              &found.evaluator[0])) {
        mw_note_trouble(MW_TROUBLE_UNKNOWN_PYTHON);
        return;
    }
    found.evaluator[1] = find_cold_part(object, found.evaluator[0]);
    found.layout = layout;
    found.thread_locals_size = mw_static_thread_locals_size(link);
    /* NOLINTNEXTLINE(*memory-comparison,cert-*): one is a copy of the other, padding and all */
    const bool is_usual = !memcmp(layout, mw_python_layout(layout->minor), sizeof *layout);
    mw_interpreter.usual_minor = is_usual ? layout->minor : 0;
    mw_interpreter.finalizing =
        (const uintptr_t *)(runtime +
                            (layout->runtime_finalizing
                                 ?: *(const uint64_t *)(runtime + MW_PY_DEBUG_FINALIZING)));
    mw_interpreter.folds =
        mw_python_has_own_file(mw_basename(path)) && !mw_probe_has_option(MW_INTERPRETER_FRAMES);
}

void mw_interpreter_forget(const struct mw_object *object)
{
    if (object->link != found.link)
        return;
    mw_publish(mw_interpreter.active, NULL);
    mw_interpreter.has_key = false;
    mw_interpreter.depths[0] = 0;
    found = (struct found){0};
}

enum mw_frame_tag mw_interpreter_tag(const struct mw_object *object, uintptr_t address)
{
    if (object->link != found.link || !found.layout)
        return MW_FRAME_NATIVE;
    const bool is_evaluator = mw_code_range_has(found.evaluator[0], address) ||
                              mw_code_range_has(found.evaluator[1], address);
    /* `active` publishes what was found of the interpreter, and `has_key` the key or the depths. */
    if (is_evaluator || found.layout->minor >= MW_PYTHON_TAIL_CALLS)
        mw_publish(mw_interpreter.active, found.layout);
    if (!is_evaluator)
        return mw_interpreter.folds ? MW_FRAME_INTERPRETER : MW_FRAME_NATIVE;
    mw_poke(found.has_run, true);
    return mw_interpreter.folds ? MW_FRAME_FOLDED_EVALUATOR : MW_FRAME_EVALUATOR;
}

static uint64_t read_checked(void *context MW_UNUSED, uintptr_t address, size_t size)
{
    uint64_t value = 0;
    if (address % size == 0 && mw_sys_readable(address & -(uintptr_t)8))
        memcpy(&value, (const void *)address, size);
    return value;
}

static bool is_this_thread(struct mw_python_memory memory, uintptr_t thread)
{
    return thread &&
           mw_python_read(memory, thread + memory.layout->thread.handle, 8) == pthread_self();
}

/* A build with other options may be laid out otherwise: then nothing points where it should. */
static bool has_sound_frames(struct mw_python_memory memory, uintptr_t thread)
{
    uintptr_t address = mw_python_top(memory, thread);
    bool has_code = false;
    for (int i = 0; address && i < FRAMES_CHECKED; i++) {
        struct mw_python_frame frame;
        address = mw_python_step(memory, address, &frame);
        if (frame.code && mw_python_type_of(memory, frame.code) != found.code_type)
            return false;
        has_code |= frame.code != 0;
    }
    return has_code;
}

static bool search_thread_locals(struct mw_python_memory memory)
{
    uint32_t depths[2] = {0};
    for (uint32_t depth = sizeof(uintptr_t); depth <= found.thread_locals_size;
         depth += sizeof(uintptr_t)) {
        const uintptr_t thread =
            read_checked(NULL, (uintptr_t)mw_thread_local(depth), sizeof thread);
        if (is_this_thread(memory, thread) && has_sound_frames(memory, thread))
            depths[0] = depths[0] ?: depth, depths[1] = depth;
    }
    if (depths[0])
        memcpy(mw_interpreter.depths, depths, sizeof depths);
    return depths[0];
}

/* Finds the pthread key of the thread states by trying each, since its offset in _PyRuntime can
 * change in a patch release. Only one key gives a state that names this thread. */
static void search_for_key(struct mw_python_memory memory)
{
    if (memory.layout->minor >= MW_PYTHON_KEYLESS && search_thread_locals(memory)) {
        mw_publish(mw_interpreter.has_key, true);
        return;
    }
    for (pthread_key_t key = 0; key < KEYS_SEARCHED; key++) {
        const uintptr_t thread = (uintptr_t)pthread_getspecific(key);
        if (is_this_thread(memory, thread) && has_sound_frames(memory, thread)) {
            mw_interpreter.key = key;
            mw_publish(mw_interpreter.has_key, true);
            return;
        }
    }
    if (mw_peek(found.has_run) &&
        __atomic_add_fetch(&found.searches, 1, __ATOMIC_RELAXED) == MOST_SEARCHES) {
        mw_publish(mw_interpreter.active, NULL);
        found.layout = NULL;
        mw_note_trouble(MW_TROUBLE_UNKNOWN_PYTHON);
    }
}

MW_NOINLINE uintptr_t mw_interpreter_find_thread(void)
{
    const struct mw_python_memory memory = {mw_acquire(mw_interpreter.active), read_checked};
    if (memory.layout && !mw_acquire(mw_interpreter.has_key))
        search_for_key(memory);
    if (!memory.layout || !mw_acquire(mw_interpreter.has_key))
        return 0;
    const uintptr_t thread = mw_interpreter_own_thread();
    return is_this_thread(memory, thread) ? thread : 0;
}

void mw_interpreter_spare_free_threaded(void)
{
    char *choice = (char *)mw_environment_get(environ, "PYTHONMALLOC");
    const struct link_map *link =
        choice ? mw_linker_provider(mw_linker_first(), MW_PY_EVALUATOR) : NULL;
    if (link && mw_is_free_threaded_python(link) && mw_probe_has_option(MW_PYTHON_OBJECTS))
        *choice = '\0';
}
