/* The ELF files mapped in a target. Each is opened on the first lookup of an address in it. */
#pragma once

#include "sources/process/target.h"

struct mw_module {
    uint64_t start;
    uint64_t end;
    uint64_t bias;    /* run-time address minus link-time address */
    const char *name; /* without its folder */
    struct mw_binary *binary;
    uint64_t thread_local_size;   /* rounded up to their alignment */
    uint64_t thread_local_offset; /* from the thread pointer, if it is the executable */
    enum { MW_MALLOC_UNASKED, MW_NO_MALLOC, MW_OWN_MALLOC } malloc;
    bool is_libc; /* or another part of glibc */
};

/* NULL if there is none. */
const struct mw_module *mw_module_at(struct mw_target *target, uint64_t address);

/* The symbol of the function there, or NULL. */
const char *mw_function_at(struct mw_target *target, uint64_t address);

/* "name" or "name+40", interned; NULL if no variable with a symbol is there. */
const char *mw_variable_at(struct mw_target *target, uint64_t address);

/* The address of an exported symbol, or 0. `module` and `size_ret` may be NULL. */
uint64_t mw_module_find(const struct mw_module *module, const char *name, uint64_t *size_ret);

/* Whether it has a malloc that is not libc's. The probe has one. `module` may be NULL. */
bool mw_has_other_malloc(const struct mw_module *module);

/* The address of the tid field for a pthread_t, or 0 if `handle` is not one. The tid there is in
 * the target's own pid namespace. */
uint64_t mw_tid_address(struct mw_target *target, uint64_t handle);

/* The pthread_t of a thread. */
uint64_t mw_handle_at(struct mw_target *target, uint64_t thread_pointer);
