/* Freed blocks wait here, poisoned, before the allocator gets them back. A write to one shows when
 * it leaves, and a second free finds it. */
#pragma once

#include "probe/check/misuse.h"

/* One that `is_gone` already is only remembered. */
void mw_quarantine_add(const struct mw_known_block *freed);

/* The latest that `address` lay in. */
MW_MUST_CHECK bool mw_quarantine_find(uintptr_t address, struct mw_known_block *ret);

/* Checks those that are still held, and shows each to `visit`. The other threads are stopped. */
void mw_quarantine_review(void (*visit)(uintptr_t start, size_t size, void *context),
                          void *context);
