/* The contents of a code object, once its bytes are at hand. */
#pragma once

#include "base/cursor.h"

/* The line of the instruction at `position`. One that has none gets the line before it. */
uint32_t mw_python_line(unsigned minor, struct mw_cursor line_table, uint32_t first_line,
                        int32_t position);

/* Writes as much of the text as fits, with a terminator, and returns the end. */
char *mw_python_to_utf8(struct mw_cursor characters, size_t width, char *out, size_t room);
