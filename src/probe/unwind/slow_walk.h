/* The slow walk, for stacks that walk.c gives up on: coroutines, signal frames, realigned frames
 * and generated code. It checks each address before reading it. */
#pragma once

#include "probe/unwind/walker.h"

/* Puts frame ids in walker->fresh, innermost first, and returns how many: at least one, and
 * walker->capacity if there may be more. */
uint32_t mw_slow_walk(struct mw_walker *walker, struct mw_origin origin);
