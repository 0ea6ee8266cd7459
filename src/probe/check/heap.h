/* The heap calls of a program that is being checked. */
#pragma once

#include "probe/check/misuse.h"

struct mw_request {
    size_t size;
    size_t alignment; /* 0 for malloc's own; else a power of two */
    enum mw_allocator allocator;
    bool is_retried; /* by the caller, so a failure is not yet one */
    bool is_resize;  /* see struct mw_change */
};

void *mw_checked_allocate(struct mw_request request, struct mw_origin origin);
void *mw_checked_reallocate(void *old, size_t size, struct mw_origin origin);

/* `function` is the symbol that was called. */
void mw_checked_free(void *block, const char *function, struct mw_origin origin);

size_t mw_checked_size(void *block);

/* Notes a write beside a live block, and fills in its allocator. Returns whether the damage, if
 * any, has spared the allocator's own records. `site` is where it is being looked at. */
bool mw_check_zones(struct mw_known_block *block, uint32_t site);

/* The program gives a block of malloc's back to the allocator by another name, such as sdallocx.
 * Returns whether it was such a block. */
bool mw_check_forget(uintptr_t start);

/* Zeroes a new block of a library's allocator. */
void mw_check_clear(uintptr_t start, size_t size);

/* The program has taken write access away from the page at `start`. */
void mw_check_protected(uintptr_t start);

/* What the program takes with sbrk lies among glibc's blocks, and may point to them. */
void mw_check_break_raised(uintptr_t caller);
