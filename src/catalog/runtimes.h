/* Runtimes that keep their objects in a garbage-collected heap, which memwhy cannot see into. */
#pragma once

#include "base/compiler.h"

struct mw_runtime {
    const char *name;           /* stored in recordings */
    const char *const *modules; /* patterns, without folders */
    const char *note; /* the owner of an ELF note in its executables, of up to 3 letters; or NULL */
    const char *advice; /* how to look into its heap */
};

/* The runtime that a file belongs to, or NULL. `head` is its first `size` bytes; `size` may be 0.
 */
const struct mw_runtime *mw_runtime_in(const char *path, const void *head, size_t size);

/* NULL if `name` is NULL or unknown. */
const struct mw_runtime *mw_runtime_named(const char *name);
