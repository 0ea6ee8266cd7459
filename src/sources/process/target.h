/* The address space of a live process or a core dump. Nothing in it is trusted. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "model/evidence.h"
#include "symbols/symbolizer.h"

struct mw_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;   /* 0 if not known */
    const char *path; /* interned; NULL if it is anonymous */
    bool is_shared;
    bool is_writable;
    bool was_searched; /* so `module` is valid, even if NULL */
    struct mw_module *module;
};

/* The kernel names some anonymous mappings in brackets, such as "[heap]". */
static inline bool mw_is_anonymous(const struct mw_mapping *mapping)
{
    return !mapping->is_shared && (!mapping->path || *mapping->path == '[');
}

struct mw_target {
    struct mw_evidence *evidence;
    struct mw_symbolizer *symbolizer;
    char *folder;                       /* in /proc; NULL for a core */
    MW_VEC(struct mw_mapping) mappings; /* by address */
    MW_VEC(struct mw_module *) modules;
    uint64_t program_address; /* any address in the executable */
    uint64_t page_size;
    uint64_t tid_offset; /* 0 until needed */

    /* Reads inside one mapping, and returns how much it got. */
    size_t (*fetch)(struct mw_target *target, uint64_t address, void *ret, size_t size);
    struct mw_page_cache *cache;
    struct mw_page_states *states;
    bool reads_much; /* so the cache is large, and reads ahead */

    /* A copy of a stack, made with its registers. Reads in its range use it instead of memory. */
    const struct mw_buffer *stack;
    uint64_t stack_start;
};

void mw_target_deinit(struct mw_target *target);

/* Interns a mapping's path, without any " (deleted)" suffix. */
const char *mw_mapped_path(struct mw_target *target, const char *listed);

/* Replaces the mappings with those that a live process has now. */
void mw_target_list_mappings(struct mw_target *target, uint32_t tid);

/* Takes `page_size` and `program_address` from what the kernel gave the program at its start. */
void mw_target_read_auxiliary(struct mw_target *target, struct mw_cursor values);

/* NULL if nothing is mapped there. */
struct mw_mapping *mw_target_mapping(const struct mw_target *target, uint64_t address);

/* Unless it can read all of the bytes, it zeroes `ret` and returns false. */
bool mw_target_read(struct mw_target *target, uint64_t address, void *ret, size_t size);

/* Returns 0 if the address cannot be read. The signature is that of mw_python_memory's reader. */
uint64_t mw_target_uint(void *target, uintptr_t address, size_t size);
#define mw_target_u64(target, address) mw_target_uint(target, address, 8)
#define mw_target_u32(target, address) ((uint32_t)mw_target_uint(target, address, 4))

/* Overwrites `ret` with up to `most` bytes, stopping at the end of the mapping. */
void mw_target_copy(struct mw_target *target, uint64_t address, size_t most, struct mw_buffer *ret);

/* False if the page is known to hold only zeros, or its file's contents. */
bool mw_target_may_have_written(struct mw_target *target, uint64_t address);

/* Empties the cache of pages, so that later reads see current memory. */
void mw_target_refresh(struct mw_target *target);
