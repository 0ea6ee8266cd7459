/* Changes the addresses of functions in a loaded object, and leaves its pages protected as they
 * were. Other threads may be calling through them. */
#pragma once

#include <link.h>

#include "base/compiler.h"

struct mw_open_object {
    uintptr_t bias;
    const ElfW(Phdr) * segments;
    size_t segment_count;
    uintptr_t protected_start; /* the pages that the loader makes read-only */
    uintptr_t protected_end;
    bool is_unprotected;
};

/* False if the loader has yet to finish with it. */
MW_MUST_CHECK bool mw_object_open(struct mw_open_object *object, const struct dl_phdr_info *info);
void mw_object_close(struct mw_open_object *object);

bool mw_object_has(const struct mw_open_object *object, const void *address);

/* Does nothing unless the slot still has `old`. */
void mw_object_replace(struct mw_open_object *object, void **slot, void *old, void *new);

/* Replaces each word of its writable data from `lowest` to `highest` for which `choose` has
 * another. */
void mw_object_replace_values(struct mw_open_object *object, uintptr_t lowest, uintptr_t highest,
                              void *(*choose)(void *value));
