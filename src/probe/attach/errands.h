/* An attached probe has no thread of its own. So the program's threads do its errands: redirecting
 * libraries as they are loaded, and leaving once memwhy has gone. */
#pragma once

#include "base/compiler.h"

void mw_run_errands(void);

/* malloc's hook, which also runs them when they are due. */
void *mw_attached_malloc(size_t size);

/* For the loader alone. Its own blocks are not recorded. */
void *mw_loaders_calloc(size_t count, size_t size);
void mw_loaders_free(void *block);
