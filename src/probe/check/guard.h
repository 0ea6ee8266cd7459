/* --guard: a block ends against a page that cannot be touched, and a freed one becomes such pages.
 * Each live one takes two of the kernel's limited mappings, so not all blocks get one. */
#pragma once

#include "probe/check/misuse.h"

extern struct mw_guard_area {
    uintptr_t start;
    uintptr_t size;
} mw_guard_area;

MW_INLINE bool mw_is_guarded(uintptr_t address)
{
    return address - mw_peek(mw_guard_area.start) < mw_peek(mw_guard_area.size);
}

/* A forked child keeps its parent's blocks. */
void mw_guard_reset(void);

/* Zeroed, or NULL if this block is to go without. */
void *mw_guard_allocate(size_t size, size_t alignment, uint32_t site, enum mw_allocator allocator);

/* The block, live or freed, in whose pages `address` lies. A parent's has MW_NO_SITE. */
MW_MUST_CHECK bool mw_guard_find(uintptr_t address, struct mw_known_block *ret);

/* Notes a write to the few bytes beside a live block that alignment leaves unprotected. */
void mw_guard_check(const struct mw_known_block *block, uint32_t site);

void mw_guard_release(uintptr_t start, uint32_t free_site);
