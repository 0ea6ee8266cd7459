/* After a failed allocation the program unwinds, and its locals are gone. So the probe asks memwhy
 * to look at the keepers first. */
#pragma once

#include "base/compiler.h"

/* Waits for the look, for a few seconds at most. `bytes` is what the failing domain holds. It
 * returns at once if memwhy does not listen, or if little has changed since the last request. */
void mw_ask_for_look(uint64_t bytes);
