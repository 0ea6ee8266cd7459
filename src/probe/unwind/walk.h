/* Walks the stack of the thread that called a hook.
 *
 * A walker remembers its thread's previous stack. Most of that is usually still there, so a walk
 * first checks, from the outside in, which return slots are unchanged; those loads do not depend
 * on each other. It then follows cached rules from the inside out until it reaches one of them.
 * Stacks that do not lie on the thread's own, or that have an unusual frame, go to careful.h. */
#pragma once

#include "probe/unwind/walker.h"

/* Leaves the stack in the walker and returns its hash. The hash is the sum of each frame's id
 * times a random weight for its depth, so two stacks collide with a chance of about 2^-60. */
uint64_t mw_walk(struct mw_walker *walker, const struct mw_origin *origin);
