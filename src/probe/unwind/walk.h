/* Walks the stack of the thread that called a hook. A slot is the stack word that holds a return
 * address. Most of the previous stack is usually still there, so a walk first checks, from the
 * outside in, which slots are unchanged. It then follows cached rules from the inside out until it
 * reaches one of them. A foreign stack or an unusual frame goes to slow_walk.h. */
#pragma once

#include "probe/unwind/walker.h"

/* Leaves the stack in the walker and returns its hash. The hash is the sum of each frame's id
 * times a random weight for its depth, so two stacks collide with a chance of about 2^-60. */
uint64_t mw_walk(struct mw_walker *walker, struct mw_origin origin);
