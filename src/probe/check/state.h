/* What the parts of the checker share. */
#pragma once

#include "probe/core/real.h"
#include "probe/probe.h"

struct mw_checker {
    struct mw_ledger_check *ledger;
    bool guards;
    /* The heap has blocks that we never saw: a parent's, or those of a library that bypasses the
     * hooks. They may point to live blocks, so the whole heap is searched as a root. */
    bool heap_is_root;
    bool has_bypass;            /* as in the ledger, but it outlives a fork */
    bool protects_blocks;       /* the program has used mprotect on a heap block */
    struct mw_object allocator; /* the library with malloc, unless that is glibc */
};

extern struct mw_checker mw_checker;
