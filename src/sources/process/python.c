#include "sources/process/python.h"

#include <limits.h>

#include "arch/decode.h"
#include "base/text.h"
#include "python/code.h"
#include "sources/process/unwind.h"

enum { MOST_INTERPRETERS = 1024, MOST_THREADS = 1 << 16, LARGEST_TABLE = 1 << 20, LEAST_EXITS = 3 };

static bool find_evaluator(struct mw_python *python, uint64_t address)
{
    python->module = mw_module_at(python->target, address);
    python->evaluator = mw_module_find(python->module, MW_PY_EVALUATOR, &python->evaluator_size);
    return python->evaluator;
}

static bool find_module(struct mw_python *python)
{
    mw_vec_each (mapping, &python->target->mappings)
        if (mapping->path && !mapping->offset &&
            mw_matches_any(mw_basename(mapping->path), MW_PATTERNS("libpython*", "python*")) &&
            find_evaluator(python, mapping->start))
            return true;
    return find_evaluator(python, python->target->program_address);
}

/* Looks in the executable first: after a copy relocation, its copy is the one in use. */
uint64_t mw_python_variable(const struct mw_python *python, const char *name)
{
    return mw_module_find(mw_module_at(python->target, python->target->program_address), name, NULL)
               ?: mw_module_find(python->module, name, NULL);
}

static const struct mw_python_layout *layout_of(struct mw_python *python, uint64_t runtime)
{
    char description[MW_PY_DEBUG_READ_SIZE];
    if (!mw_target_read(python->target, runtime, description, sizeof description))
        return NULL;
    const uint64_t version = mw_python_variable(python, "Py_Version");
    if (version)
        return mw_python_describe(mw_target_u64(python->target, version), description,
                                  &python->described)
                   ? &python->described
                   : NULL;
    unsigned minor = MW_PYTHON_NEWEST_MARKED;
    while (minor >= MW_PYTHON_OLDEST &&
           !mw_module_find(python->module, mw_python_marker(minor), NULL))
        minor--;
    return mw_python_layout(minor);
}

static void find_exits(struct mw_python *python)
{
    mw_autobuffer code = {0};
    mw_target_copy(python->target, python->evaluator, mw_min(python->evaluator_size, MW_MIB),
                   &code);
    for (size_t at = 0; at + MW_LONGEST_CALL <= code.size; at++) {
        const uint64_t exit =
            mw_branch_at((const uint8_t *)code.bytes + at, python->evaluator + at);
        if (exit >= python->module->start && exit < python->module->end &&
            exit - python->evaluator >= code.size)
            mw_vec_push(&python->exits, mw_binary_function_start(python->module->binary,
                                                                 exit - python->module->bias));
    }
}

static uint64_t handle_of(const struct mw_python *python, uint64_t state)
{
    return state ? mw_target_u64(python->target, state + python->memory.layout->thread.handle) : 0;
}

void mw_python_list_threads(struct mw_python *python)
{
    const uint64_t runtime = python->runtime;
    python->gils.count = python->threads.count = 0;
    struct mw_target *target = python->target;
    const struct mw_python_layout *layout = python->memory.layout;
    struct mw_python_lists lists = layout->lists;
    if (layout->minor >= MW_PYTHON_DESCRIBED) {
        lists.first = mw_target_u32(target, runtime + lists.first);
        lists.next = mw_target_u32(target, runtime + lists.next);
        lists.threads = mw_target_u32(target, runtime + lists.threads);
    }
    size_t left = MOST_THREADS;
    for (uint64_t interpreter = mw_target_u64(target, runtime + lists.first);
         interpreter && python->gils.count < MOST_INTERPRETERS;
         interpreter = mw_target_u64(target, interpreter + lists.next)) {
        mw_vec_push(&python->gils, layout->growth ? 0
                                   : layout->minor < MW_PYTHON_OWN_GIL
                                       ? runtime + lists.gil
                                       : mw_target_u64(target, interpreter + lists.gil));
        for (uint64_t state = mw_target_u64(target, interpreter + lists.threads); state && left;
             state = mw_target_u64(target, state + MW_PY_THREAD_NEXT), left--) {
            const uint64_t tid_address = mw_tid_address(target, handle_of(python, state));
            if (tid_address)
                mw_vec_push(&python->threads, {state, mw_target_u32(target, tid_address)});
        }
    }
}

void mw_python_init(struct mw_python *python, struct mw_target *target)
{
    *python = (struct mw_python){target, {NULL, mw_target_uint, target}};
    if (!find_module(python))
        return;
    python->runtime = mw_python_variable(python, "_PyRuntime");
    python->code_type = mw_python_variable(python, "PyCode_Type");
    if (!(python->memory.layout = layout_of(python, python->runtime))) {
        mw_evidence_gap(target->evidence, "no-python-frames", NULL,
                        "%s is not a release of CPython 3.%d to 3.%d, so its stacks are "
                        "native only.",
                        python->module->name, MW_PYTHON_OLDEST, MW_PYTHON_NEWEST);
        return;
    }
    find_exits(python);
    mw_python_list_threads(python);
}

void mw_python_deinit(struct mw_python *python)
{
    mw_vec_deinit(&python->exits);
    mw_vec_deinit(&python->gils);
    mw_vec_deinit(&python->threads);
}

void mw_python_walk(const struct mw_python *python, uint32_t tid, mw_python_frames *ret)
{
    ret->count = 0;
    /* A thread has a state in each interpreter that it has entered. */
    mw_vec_each (thread, &python->threads)
        for (uint64_t at = thread->tid == tid ? mw_python_top(python->memory, thread->state) : 0;
             at && ret->count < MW_DEEPEST_STACK;)
            at = mw_python_step(python->memory, at, &mw_vec_push(ret, {at})->frame);
}

static struct mw_cursor read_text(const struct mw_python *python, struct mw_python_text text,
                                  size_t most, struct mw_buffer *scratch)
{
    const size_t size = mw_min(text.length, most) * text.width;
    char *bytes = mw_buffer_reserve(scratch, size);
    return mw_cursor_over(bytes, mw_target_read(python->target, text.data, bytes, size) ? size : 0);
}

void mw_python_copy_text(const struct mw_python *python, uint64_t string, char *ret, size_t size)
{
    const struct mw_python_text text = mw_python_string(python->memory, string);
    mw_autobuffer scratch = {0};
    mw_python_to_utf8(read_text(python, text, size, &scratch), text.width, ret, size);
}

const char *mw_python_text_of(const struct mw_python *python, uint64_t string)
{
    char text[PATH_MAX];
    mw_python_copy_text(python, string, text, sizeof text);
    return mw_intern(&python->target->evidence->stacks, text);
}

mw_frame_id mw_python_resolve(const struct mw_python *python, struct mw_python_frame frame)
{
    const struct mw_python_layout *layout = python->memory.layout;
    if (!mw_python_is_visible(python->memory, frame) ||
        mw_python_type_of(python->memory, frame.code) != python->code_type)
        return 0;
    mw_autobuffer scratch = {0};
    const struct mw_cursor table = read_text(
        python, mw_python_line_table(python->memory, frame.code), LARGEST_TABLE, &scratch);
    const uint32_t first_line = mw_target_u32(python->target, frame.code + layout->code.first_line);
    const struct mw_frame resolved = {
        mw_python_text_of(python, mw_target_u64(python->target, frame.code + layout->code.name)),
        mw_python_text_of(python, mw_target_u64(python->target, frame.code + layout->code.file)),
        .line = mw_python_line(layout->minor, table, first_line, frame.position),
        .language = MW_LANGUAGE_PYTHON};
    return resolved.function ? mw_intern_frame(&python->target->evidence->stacks, &resolved) : 0;
}

bool mw_python_is_evaluator(const struct mw_python *python, uint64_t address)
{
    const struct mw_module *module = python->module;
    if (!python->memory.layout || address < module->start || address >= module->end)
        return false;
    const char *function = mw_function_at(python->target, address);
    if (function)
        return mw_starts_with(function, MW_PY_EVALUATOR);
    /* The compiler splits off the evaluator's cold code, which has no exported symbol. It is
     * recognized by the many branches that lead into it. */
    const uint64_t start = mw_binary_function_start(module->binary, address - module->bias);
    size_t count = 0;
    mw_vec_each (exit, &python->exits)
        count += start && *exit == start;
    return count >= LEAST_EXITS;
}

uint64_t mw_python_gil_around(const struct mw_python *python, uint64_t address)
{
    mw_vec_each (gil, &python->gils)
        if (address - *gil < MW_PY_GIL_SIZE)
            return *gil;
    return 0;
}

uint64_t mw_python_gil_holder(const struct mw_python *python, uint64_t gil)
{
    return mw_target_u32(python->target, gil + MW_PY_GIL_LOCKED) == 1
               ? handle_of(python, mw_target_u64(python->target, gil + MW_PY_GIL_HOLDER))
               : 0;
}
