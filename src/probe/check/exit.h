/* Runs the search for leaks when a checked process ends, whether by exit or by a signal. */
#pragma once

#include "arch/arch.h"

/* Searches for leaks, unless that has been done. `at` is where the program's own code stands. */
void mw_check_end(struct mw_interruption at);

/* The same, from a call of exit. The program's own frames begin this many beyond the probe's. */
void mw_check_exit(unsigned libc_frames);

/* Looks for the stray writes that an exec of this program would hide. `path` may be NULL. */
void mw_check_before_exec(const char *path);
