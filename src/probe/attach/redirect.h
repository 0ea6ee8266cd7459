/* Nothing is bound to the hooks of a probe that is loaded late. So it writes their addresses over
 * those that the loader gave each object, and later puts the old ones back. */
#pragma once

#include "probe/core/linker.h"

/* These are used beside the table of hooks. */
struct mw_late_hooks {
    void *malloc;
    void *loaders_calloc;
    void *loaders_free;
};

/* Once, while the probe is being loaded. */
void mw_redirect_init(struct mw_late_hooks hooks);

/* Redirects the objects that were loaded since the last call. This and the next need the lock of
 * list_lock.h, and return false if they must be called again later. */
bool mw_redirect_new_objects(void);
bool mw_undo_redirection(void);

/* The last object in the list that has been redirected; NULL if none is. */
const struct link_map *mw_last_redirected(void);

/* The loader is about to free this block, which may be its record of that object. */
void mw_redirect_loader_frees(const void *block);
