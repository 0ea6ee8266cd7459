/* Who holds the lock that a thread waits for, where the lock's memory has not shown it.
 *
 * An owner that a log prints is a fact. All else is inferred: a thread that is inside a library,
 * the loader or the interpreter, and is itself stuck, is taken to hold that one's lock. */
#pragma once

#include "analysis/waiters.h"

void mw_find_holders(const struct mw_blame *blame, const struct mw_threads *threads,
                     struct mw_waiters *waiters);
