/* Remembers the size and site of every live heap block, outside the block: the program's heap is
 * laid out as without us, and a block that crosses to another allocator does no harm. */
#pragma once

#include "base/compiler.h"

struct mw_block {
    uint64_t size;
    uint32_t site;
    bool found;
};

/* A forked child starts with none, so freeing what it inherited subtracts nothing. */
MW_MUST_CHECK bool mw_blocks_reset(void);

/* Returns the block that was at the same address, if its release was never seen. */
struct mw_block mw_blocks_put(uintptr_t address, uint64_t size, uint32_t site);

/* Forgets a block and returns it. */
struct mw_block mw_blocks_take(uintptr_t address);
