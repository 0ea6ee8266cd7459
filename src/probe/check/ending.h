/* The end of a checked process, however it comes. */
#pragma once

#include "probe/arch.h"

void mw_ending_reset(void);

/* Searches for leaks, unless that has been done. `at` is where the program's own code stands. */
void mw_check_end(struct mw_interruption at);
