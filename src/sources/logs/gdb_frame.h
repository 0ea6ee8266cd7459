/* One frame of gdb's, gathered from its lines: "0x12 in f (x=1) at a.c:3", after the number. */
#pragma once

#include "sources/logs/reader.h"

/* Whether `line` is more of the frame, rather than a local variable or something else. */
bool mw_gdb_frame_continues(const char *frame, const char *line);

/* Adds it, after the Python frame that it evaluates if gdb has shown that. What its arguments say
 * about a wait goes to the thread. Text that is no frame of gdb's adds nothing. */
void mw_gdb_frame_add(struct mw_stacks *stacks, const char *text, mw_frame_list *frames,
                      struct mw_thread *thread);
