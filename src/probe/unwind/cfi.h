/* Decodes .eh_frame, the call frame information that even stripped programs carry.
 *
 * For each code address it gives a row: how to compute the CFA, which is the stack pointer before
 * the call, and from that where the caller's registers are. */
#pragma once

#include "arch/arch.h"
#include "probe/core/linker.h"

enum mw_recovery_kind {
    MW_UNCHANGED,
    MW_UNDEFINED,     /* of the return address: this is the outermost frame */
    MW_AT_OFFSET,     /* in memory at CFA + offset */
    MW_IS_OFFSET,     /* CFA + offset */
    MW_IN_REGISTER,   /* register `base` + offset */
    MW_AT_EXPRESSION, /* in memory where the expression says */
    MW_IS_EXPRESSION,
};

struct mw_recovery {
    uint8_t kind;
    uint8_t base;
    uint16_t expression_size;
    int32_t offset;
    const uint8_t *expression;
};

struct mw_row {
    struct mw_recovery cfa;
    struct mw_recovery registers[MW_REGISTER_COUNT];
    bool is_signal_frame; /* the caller was interrupted: its PC is not a return address */
};

enum { MW_MOST_REMEMBERED_ROWS = 2 };

/* All that decoding needs, which is too much for the program's stack. Zeroed, it is ready. */
struct mw_cfi_workspace {
    struct mw_row row;
    struct mw_row initial;
    struct mw_row remembered[MW_MOST_REMEMBERED_ROWS];
    /* How far some long entries have been read. A library's initialiser makes thousands of calls
     * in the order of their addresses, and each would start from the top. */
    struct mw_cfi_bookmark {
        const uint8_t *entry;
        const uint8_t *next_instruction;
        uintptr_t address; /* that was asked for */
        uintptr_t location;
        struct mw_row row;
    } marks[16];
};

/* Fills in `space->row`, and reads nothing outside the object. Fails if there is no entry for
 * `address`, or a broken one. */
MW_MUST_CHECK bool mw_cfi_find_row(const struct mw_object *object, uintptr_t address,
                                   struct mw_cfi_workspace *space);

struct mw_code_range {
    uintptr_t start;
    uintptr_t size;
};

static inline bool mw_code_range_has(struct mw_code_range range, uintptr_t address)
{
    return address - range.start < range.size;
}

/* The code that shares an entry with `address`: a function, or one part of a split one. */
MW_MUST_CHECK bool mw_cfi_find_function(const struct mw_object *object, uintptr_t address,
                                        struct mw_code_range *ret);
