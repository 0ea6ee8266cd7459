/* Unwinds a native stack with the rules that libdw decodes. libdw's own unwinder needs all the
 * registers, and so a stopped thread. This one also works from the SP and PC that /proc gives. */
#pragma once

#include "arch/arch.h"
#include "sources/process/modules.h"
#include "symbols/variables.h"

enum { MW_DEEPEST_STACK = 1024 };

struct mw_native_frame {
    uint64_t address; /* inside the call instruction */
    struct mw_registers registers;
    bool is_signal_frame;
};

struct mw_native_stack {
    MW_VEC(struct mw_native_frame) frames; /* innermost first */
    bool is_cut;                           /* at the limit on depth */
    bool is_unsure;                        /* a guess or a stop for lack of registers */
};

/* Overwrites `ret`, reusing its storage. */
void mw_unwind(struct mw_target *target, struct mw_registers registers,
               struct mw_native_stack *ret);

/* The function that the instruction before `returned_to` calls, past any stub; or 0. */
uint64_t mw_callee_before(struct mw_target *target, uint64_t returned_to);

/* The word at `offset` in a piece of a local, or 0. `frame` is not the last of its stack. */
uint64_t mw_word_of_piece(struct mw_target *target, const struct mw_native_frame *frame,
                          const struct mw_module *module, const struct mw_piece *piece,
                          uint64_t offset);
