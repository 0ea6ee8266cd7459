/* Where CPython keeps what a stack needs, in its release builds with a GIL. Offsets are in bytes.
 */
#pragma once

#include "base/compiler.h"

enum { MW_PYTHON_OLDEST = 8, MW_PYTHON_NEWEST = 14 };

/* The same in every version. */
enum {
    MW_PY_OBJECT_TYPE = 8,
    MW_PY_LENGTH = 16, /* of a str or a bytes */
    MW_PY_STRING_HASH = 24,
    MW_PY_STRING_STATE = 32,
    MW_PY_BYTES_DATA = 32,

    /* From 3.13 on, _PyRuntime opens with a description of itself. */
    MW_PY_DEBUG_FREE_THREADED = 16,
    MW_PY_DEBUG_FINALIZING = 32,
};

struct mw_python_layout {
    uint16_t minor;
    uint16_t runtime_finalizing; /* 0 where the description has it */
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
};

/* NULL for a version that is not known. */
MW_INLINE const struct mw_python_layout *mw_python_layout(unsigned minor)
{
    /* clang-format off */
    static const struct mw_python_layout layouts[] = {
        /*         thread          frame              code                          str */
        { 8, 16, {176, 24, -1}, {24, 32, 104},    {104, 112, 40, 120},           {48, 72}},
        { 9, 16, {176, 24, -1}, {24, 32, 104},    {104, 112, 40, 120},           {48, 72}},
        {10, 16, {176, 24, -1}, {24, 32, 96},     {104, 112, 40, 120},           {48, 72}},
        {11, 24, {152, 56, 8},  {48, 32, 56, 69}, {112, 120, 72, 136, 184, 168}, {48, 72}},
        {12, 24, {136, 56, 0},  {8, 0, 56, 70},   {112, 120, 68, 136, 192, 176}, {40, 56}},
        {13, 0,  {152, 72, -1}, {8, 0, 56, 70},   {112, 120, 68, 136, 200, 184}, {40, 56}},
        {14, 0,  {152, 72, -1}, {8, 0, 56, 74},   {112, 120, 68, 136, 208, 192}, {40, 56}},
    };
    /* clang-format on */
    return minor >= MW_PYTHON_OLDEST && minor <= MW_PYTHON_NEWEST
               ? &layouts[minor - MW_PYTHON_OLDEST]
               : NULL;
}
