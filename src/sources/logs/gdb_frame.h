/* Parses one gdb frame, given the text after its number: "0x12 in f (x=1) at a.c:3". */
#pragma once

#include "sources/logs/reader.h"

/* Whether `line` continues the frame, and is not a local variable or other output. */
bool mw_gdb_frame_continues(const char *frame, const char *line);

/* Appends the frame, preceded by the Python frame that it runs if gdb printed that. A lock or a
 * thread that its arguments name is stored in `thread`. Text that is not a frame adds nothing. */
void mw_gdb_frame_add(struct mw_stacks *stacks, const char *text, mw_frame_list *frames,
                      struct mw_thread *thread);
