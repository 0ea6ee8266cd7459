/* The loader's lock on its list of objects. While it is held, none can be unloaded. */
#pragma once

#include "base/compiler.h"

/* Calls `run` with the lock held. */
void mw_with_list_locked(void (*run)(const void *context), const void *context);

/* The same, unless another thread has the lock. That one may be waiting for a lock of the
 * program's, such as the GIL, which this one holds. */
bool mw_with_list_locked_if_free(void (*run)(const void *context));
