/* Takes one step up a stack by a full row. It trusts neither the row nor the stack. */
#pragma once

#include "probe/unwind/cfi.h"

/* Addresses that are known to be readable. Any other costs a system call to find out. */
struct mw_window {
    uintptr_t low;
    uintptr_t high;
};

bool mw_window_move(struct mw_window *window, uintptr_t address);

MW_INLINE MW_MUST_CHECK bool mw_window_read(struct mw_window *window, uintptr_t address,
                                            uintptr_t *ret)
{
    if (address % sizeof *ret ||
        ((address < window->low || address >= window->high) && !mw_window_move(window, address)))
        return false;
    *ret = *(const uintptr_t *)address; /* NOLINT(clang-analyzer-core.NullDereference): readable */
    return true;
}

enum mw_step {
    MW_STEPPED,
    MW_STEP_OUTERMOST,
    MW_STEP_NEEDS_REGISTER, /* one that is not known */
    MW_STEP_BROKEN,
};

/* Turns a frame's registers into its caller's. */
enum mw_step mw_step(const struct mw_row *row, struct mw_registers *registers,
                     struct mw_window *window);
