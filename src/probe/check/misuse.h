/* Puts each distinct error into the ledger, once. */
#pragma once

#include "probe/check/red_zone.h"
#include "probe/core/domain.h"

/* A block as the checker knows it. */
struct mw_known_block {
    uintptr_t start;
    uint64_t size;
    uint32_t site;
    uint32_t free_site;
    uint8_t allocator;
    uint8_t place; /* MW_IN_LIVE_BLOCK, MW_IN_FREED_BLOCK, or where the address is instead */
    bool is_gone;  /* a freed one that the quarantine does not hold */
};

static inline bool mw_is_in_block(const struct mw_known_block *block)
{
    return block->place == MW_IN_LIVE_BLOCK || block->place == MW_IN_FREED_BLOCK;
}

MW_MUST_CHECK bool mw_misuses_reset(void);

/* `function` is the one that was called, or NULL. `length` is that of the access. */
void mw_misuse_note(enum mw_misuse_kind kind, const char *function, uint32_t site,
                    uintptr_t address, uint64_t length, const struct mw_known_block *block);

const char *mw_allocator_name(enum mw_allocator allocator);
