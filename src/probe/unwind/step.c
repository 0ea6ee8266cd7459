#include "probe/unwind/step.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "probe/core/sys.h"

enum { OPERAND_STACK = 16, MOST_OPERATIONS = 256 };

bool mw_window_move(struct mw_window *window, uintptr_t address)
{
    if (!mw_sys_readable(address))
        return false;
    uintptr_t page = mw_page_start(address);
    if (page != window->high)
        window->low = page;
    window->high = page + mw_page_size();
    return true;
}

/* The first failure sticks, and later values are then meaningless. */
struct evaluation {
    const struct mw_registers *registers;
    struct mw_window *window;
    enum mw_step outcome;
    unsigned depth;
    uintptr_t operands[OPERAND_STACK];
};

static uintptr_t fail(struct evaluation *state, enum mw_step outcome)
{
    if (state->outcome == MW_STEPPED)
        state->outcome = outcome;
    return 0;
}

static uintptr_t get_register(struct evaluation *state, uint64_t number)
{
    if (number >= MW_REGISTER_COUNT)
        return fail(state, MW_STEP_BROKEN);
    if (!mw_register_is_known(state->registers, number))
        return fail(state, MW_STEP_NEEDS_REGISTER);
    return state->registers->values[number];
}

static uintptr_t load(struct evaluation *state, uintptr_t address)
{
    uintptr_t value;
    if (state->outcome != MW_STEPPED || !mw_window_read(state->window, address, &value))
        return fail(state, MW_STEP_BROKEN);
    return value;
}

static void push(struct evaluation *state, uintptr_t value)
{
    if (state->depth == OPERAND_STACK)
        fail(state, MW_STEP_BROKEN);
    else
        state->operands[state->depth++] = value;
}

static uintptr_t pick(struct evaluation *state, unsigned from_top)
{
    return from_top < state->depth ? state->operands[state->depth - 1 - from_top]
                                   : fail(state, MW_STEP_BROKEN);
}

static uintptr_t pop(struct evaluation *state)
{
    return state->depth ? state->operands[--state->depth] : fail(state, MW_STEP_BROKEN);
}

static uintptr_t combine(struct evaluation *state, uint8_t operation)
{
    uintptr_t right = pop(state);
    uintptr_t left = pop(state);
    int order = mw_compare((intptr_t)left, (intptr_t)right);
    /* clang-format off */
    switch (operation) {
    case DW_OP_plus:  return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul:   return left * right;
    case DW_OP_and:   return left & right;
    case DW_OP_or:    return left | right;
    case DW_OP_xor:   return left ^ right;
    case DW_OP_shl:   return left << right % 64;
    case DW_OP_shr:   return left >> right % 64;
    case DW_OP_eq:    return order == 0;
    case DW_OP_ne:    return order != 0;
    case DW_OP_lt:    return order < 0;
    case DW_OP_le:    return order <= 0;
    case DW_OP_gt:    return order > 0;
    case DW_OP_ge:    return order >= 0;
    default:          return fail(state, MW_STEP_BROKEN);
    }
    /* clang-format on */
}

/* The operations that leave one new operand. Branches are not found in unwind data. */
static uintptr_t compute(struct evaluation *state, uint8_t operation, struct mw_cursor *code)
{
    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return operation - DW_OP_lit0;
    case DW_OP_breg0 ... DW_OP_breg31:
        return get_register(state, operation - DW_OP_breg0) + mw_cursor_leb128(code, true);
    case DW_OP_const1u ... DW_OP_const8s: {
        size_t size = 1U << (operation - DW_OP_const1u) / 2;
        return (operation - DW_OP_const1u) % 2 ? (uintptr_t)mw_cursor_int(code, size)
                                               : mw_cursor_uint(code, size);
    }
    case DW_OP_constu:
    case DW_OP_consts:
        return mw_cursor_leb128(code, operation == DW_OP_consts);
    case DW_OP_plus_uconst:
        return pop(state) + mw_cursor_varint(code);
    case DW_OP_deref:
        return load(state, pop(state));
    case DW_OP_dup:
    case DW_OP_over:
        return pick(state, operation == DW_OP_over);
    default:
        return combine(state, operation);
    }
}

static uintptr_t evaluate(struct evaluation *state, const struct mw_recovery *how, uintptr_t cfa)
{
    struct mw_cursor code = mw_cursor_over(how->expression, how->expression_size);
    state->depth = 0;
    push(state, cfa);
    for (int done = 0; mw_cursor_left(&code) && state->outcome == MW_STEPPED; done++) {
        uint8_t operation = (uint8_t)mw_cursor_uint(&code, 1);
        if (done == MOST_OPERATIONS)
            fail(state, MW_STEP_BROKEN);
        else if (operation == DW_OP_drop)
            pop(state);
        else if (operation != DW_OP_nop)
            push(state, compute(state, operation, &code));
    }
    return code.failed ? fail(state, MW_STEP_BROKEN) : pop(state);
}

static uintptr_t recover(struct evaluation *state, const struct mw_recovery *how, uintptr_t cfa)
{
    uintptr_t offset = (uintptr_t)(intptr_t)how->offset;
    switch (how->kind) {
    case MW_AT_OFFSET:
        return load(state, cfa + offset);
    case MW_IS_OFFSET:
        return cfa + offset;
    case MW_IN_REGISTER:
        return get_register(state, how->base) + offset;
    case MW_AT_EXPRESSION:
        return load(state, evaluate(state, how, cfa));
    case MW_IS_EXPRESSION:
        return evaluate(state, how, cfa);
    default:
        return fail(state, MW_STEP_BROKEN);
    }
}

enum mw_step mw_step(const struct mw_row *row, struct mw_registers *registers,
                     struct mw_window *window)
{
    if (row->registers[MW_PC].kind == MW_UNDEFINED)
        return MW_STEP_OUTERMOST;
    struct evaluation state = {.registers = registers, .window = window};
    uintptr_t cfa = recover(&state, &row->cfa, 0);
    uintptr_t pc = recover(&state, &row->registers[MW_PC], cfa);
    if (state.outcome != MW_STEPPED)
        return state.outcome;

    struct mw_registers caller = *registers;
    caller.values[MW_PC] = mw_strip_signature(pc);
    caller.values[MW_SP] = cfa;
    caller.known &= MW_CALLEE_SAVED | MW_BIT(MW_SP) | MW_BIT(MW_PC);
    for (unsigned number = 0; number < MW_REGISTER_COUNT; number++) {
        if (number == MW_PC || row->registers[number].kind == MW_UNCHANGED)
            continue;
        state.outcome = MW_STEPPED; /* a register that is lost matters only if someone needs it */
        caller.values[number] = recover(&state, &row->registers[number], cfa);
        caller.known &= ~MW_BIT(number);
        caller.known |= (uint64_t)(state.outcome == MW_STEPPED) << number;
    }
    *registers = caller;
    return MW_STEPPED;
}
