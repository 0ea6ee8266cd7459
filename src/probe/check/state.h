/* What the parts of the checker share. */
#pragma once

#include "probe/check/check.h"
#include "probe/linker.h"
#include "probe/probe.h"
#include "probe/real.h"

struct mw_checker {
    struct mw_ledger_check *ledger;
    bool guards;
    /* The heap has blocks that we never saw: a parent's, or those of a library that goes straight
     * to libc. Their pointers count, so all of the heap's memory has to. */
    bool heap_is_root;
    bool has_bypass;      /* as in the ledger, but it outlives a fork */
    bool protects_blocks; /* the program has used mprotect on one, which may still be closed when
                             freed */
    struct mw_object
        allocator; /* unless it is glibc's; it has calls of its own that we do not see */
};

extern struct mw_checker mw_checker;

/* As mw_hook_enter, but never starts a recording: a child on its way to exec needs none. */
MW_INLINE bool mw_check_enter(void)
{
    return mw_peek(mw_gate.image) && mw_hook_enter();
}

/* A child of vfork still has its parent's memory. */
bool mw_check_is_own_process(void);

void mw_syscalls_resolve(void);
void mw_signals_resolve(void);
