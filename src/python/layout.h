/* The byte offsets at which CPython's release builds keep what a stack needs. */
#pragma once

#include <pthread.h>

#include "base/text.h"

enum {
    MW_PYTHON_OLDEST = 8,
    MW_PYTHON_NEWEST_MARKED = 10, /* see mw_python_marker */
    MW_PYTHON_OWN_GIL = 12,       /* from here on each interpreter points to its GIL */
    MW_PYTHON_DESCRIBED = 13,     /* from here on _PyRuntime opens with _Py_DebugOffsets */
    MW_PYTHON_TAIL_CALLS = 14,    /* from here on a build's stacks may never show the evaluator */
    MW_PYTHON_KEYLESS = 15,       /* from here on a thread's state is in a thread-local variable */
    MW_PYTHON_NEWEST = 15,
};

#define MW_PY_EVALUATOR "_PyEval_EvalFrameDefault"

/* The same in every version. A free-threaded build has the first five further on, by `growth`. */
enum {
    MW_PY_OBJECT_TYPE = 8,
    MW_PY_LENGTH = 16, /* of a str or a bytes */
    MW_PY_STRING_HASH = 24,
    MW_PY_STRING_STATE = 32,
    MW_PY_BYTES_DATA = 32,
    MW_PY_THREAD_NEXT = 8,
    MW_PY_GIL_HOLDER = 8,
    MW_PY_GIL_LOCKED = 16,
    MW_PY_GIL_TURN = 24,
    MW_PY_GIL_MUTEX = 80, /* after the condition on which threads wait for their turn */
    MW_PY_GIL_SIZE = 32 + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)),

    /* In _Py_DebugOffsets. */
    MW_PY_DEBUG_FREE_THREADED = 16,
    MW_PY_DEBUG_FINALIZING = 32,
    MW_PY_DEBUG_READ_SIZE = 512,
};

/* How to find every thread. With _Py_DebugOffsets, the first three are positions in that. */
struct mw_python_lists {
    uint32_t first;   /* interpreter, in _PyRuntime */
    uint32_t next;    /* in an interpreter */
    uint32_t threads; /* likewise */
    uint32_t gil;
};

struct mw_python_layout {
    uint16_t minor;
    uint16_t runtime_finalizing; /* 0 where _Py_DebugOffsets has it */
    struct {
        uint16_t handle; /* its pthread_t */
        uint16_t top;
        int16_t cframe_top; /* -1 if `top` is the frame itself */
    } thread;
    struct {
        uint16_t caller;
        uint16_t code;
        uint16_t position; /* an int up to 3.10, and then a pointer into the bytecode */
        uint16_t owner;
    } frame;
    struct {
        uint16_t file;
        uint16_t name;
        uint16_t first_line;
        uint16_t line_table;
        uint16_t bytecode;
        uint16_t first_traceable;
    } code;
    struct {
        uint16_t ascii;
        uint16_t other;
    } string_data;
    struct mw_python_lists lists;

    /* All 0 unless it is free-threaded. */
    uint16_t growth;      /* of every object's header */
    uint16_t state_shift; /* of the bits in a str's state */
    uint16_t
        copy_number; /* in a frame; from 3.14 on each thread has its own copy of the bytecode */
    uint16_t copies; /* in a code object */
};

/* NULL for a version that is not known. */
MW_INLINE const struct mw_python_layout *mw_python_layout(unsigned minor)
{
    /* clang-format off */
    static const struct mw_python_layout layouts[] = {
        /*         thread          frame              code                          str       lists */
        { 8, 16, {176, 24, -1}, {24, 32, 104},    {104, 112, 40, 120},           {48, 72}, {32, 0, 8, 1152}},
        { 9, 16, {176, 24, -1}, {24, 32, 104},    {104, 112, 40, 120},           {48, 72}, {32, 0, 8, 352}},
        {10, 16, {176, 24, -1}, {24, 32, 96},     {104, 112, 40, 120},           {48, 72}, {32, 0, 8, 352}},
        {11, 24, {152, 56, 8},  {48, 32, 56, 69}, {112, 120, 72, 136, 184, 168}, {48, 72}, {40, 0, 16, 360}},
        {12, 24, {136, 56, 0},  {8, 0, 56, 70},   {112, 120, 68, 136, 192, 176}, {40, 56}, {40, 0, 72, 384}},
        {13, 0,  {152, 72, -1}, {8, 0, 56, 70},   {112, 120, 68, 136, 200, 184}, {40, 56}, {40, 64, 72, 16}},
        {14, 0,  {152, 72, -1}, {8, 0, 56, 74},   {112, 120, 68, 136, 208, 192}, {40, 56}, {40, 64, 72, 16}},
        {15, 0,  {176, 72, -1}, {8, 0, 56, 74},   {112, 120, 68, 136, 208, 192}, {40, 56}, {40, 64, 72, 16}},
    };
    /* clang-format on */
    return minor >= MW_PYTHON_OLDEST && minor <= MW_PYTHON_NEWEST
               ? &layouts[minor - MW_PYTHON_OLDEST]
               : NULL;
}

/* For the value of Py_Version and the first MW_PY_DEBUG_READ_SIZE bytes of _PyRuntime. From 3.13 on
 * those have most of the offsets, which then count instead of the table's. Fails for a version that
 * is not known, and for an alpha or a beta, in which even that description still changes. */
MW_MUST_CHECK bool mw_python_describe(uint64_t version, const char *runtime,
                                      struct mw_python_layout *ret);

/* Identifies a version without Py_Version, by a function that it was the first to export. */
static inline const char *mw_python_marker(unsigned minor)
{
    return minor == 10 ? "Py_NewRef" : minor == 9 ? "PyFrame_GetBack" : "PyConfig_Clear";
}

/* These two go by the first bytes of _PyRuntime. */
static inline bool mw_python_is_described(const char *runtime)
{
    return memcmp(runtime, "xdebugpy", 8) == 0;
}

static inline bool mw_python_is_free_threaded(const char *runtime)
{
    return mw_python_is_described(runtime) && runtime[MW_PY_DEBUG_FREE_THREADED];
}

/* Whether the file holds only CPython, and no code of a program that embeds it. */
static inline bool mw_python_has_own_file(const char *name)
{
    return mw_starts_with(name, "python") || mw_starts_with(name, "libpython");
}
