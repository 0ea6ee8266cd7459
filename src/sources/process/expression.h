/* The DWARF expressions that unwind data uses, as libdw has decoded them. */
#pragma once

#include <elfutils/libdw.h>

#include "sources/process/arch.h"
#include "sources/process/target.h"

struct mw_expression {
    Dwarf_Op *operations;
    size_t count;
};

/* Fails if it needs a register that is not known. */
MW_MUST_CHECK bool mw_expression_value(struct mw_target *target,
                                       const struct mw_registers *registers, uint64_t frame_address,
                                       struct mw_expression expression, uint64_t *ret);
