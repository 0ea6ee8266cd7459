#pragma once

#include "model/stacks.h"

/* Sets the frame's function from a symbol's name, and its language if the mangling tells it.
 * Versions and the suffixes of compiler-made clones are dropped. */
void mw_demangle_into(struct mw_stacks *stacks, const char *symbol, struct mw_frame *frame);
