#include "sources/process/expression.h"

#include <dwarf.h>

enum { DEEPEST = 16 };

struct machine {
    uint64_t stack[DEEPEST];
    size_t depth;
    bool has_failed;
};

static void push(struct machine *machine, uint64_t value)
{
    machine->has_failed |= machine->depth == DEEPEST;
    if (!machine->has_failed)
        machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
    machine->has_failed |= !machine->depth;
    return machine->has_failed ? 0 : machine->stack[--machine->depth];
}

static void push_register(struct machine *machine, const struct mw_registers *registers,
                          uint64_t number, uint64_t offset)
{
    machine->has_failed |= !mw_register_is_known(registers, number);
    if (!machine->has_failed)
        push(machine, registers->values[number] + offset);
}

static uint64_t combine(struct machine *machine, unsigned operation)
{
    const uint64_t right = pop(machine);
    const uint64_t left = pop(machine);
    switch (operation) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_shl:
        return left << right % 64;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        machine->has_failed = true;
        return 0;
    }
}

bool mw_expression_value(struct mw_target *target, const struct mw_registers *registers,
                         uint64_t frame_address, struct mw_expression expression, uint64_t *ret)
{
    struct machine machine = {0};
    for (size_t i = 0; i < expression.count; i++) {
        const Dwarf_Op *step = &expression.operations[i];
        const unsigned atom = step->atom;
        if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
            push(&machine, atom - DW_OP_lit0);
        else if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
            push(&machine, step->number);
        else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
            push_register(&machine, registers, atom - DW_OP_breg0, step->number);
        else if (atom == DW_OP_bregx || atom == DW_OP_regx)
            push_register(&machine, registers, step->number,
                          atom == DW_OP_bregx ? step->number2 : 0);
        else if (atom == DW_OP_call_frame_cfa)
            push(&machine, frame_address);
        else if (atom == DW_OP_plus_uconst)
            push(&machine, pop(&machine) + step->number);
        else if (atom == DW_OP_deref)
            push(&machine, mw_target_u64(target, pop(&machine)));
        else if (atom == DW_OP_drop)
            pop(&machine);
        else if (atom != DW_OP_stack_value && atom != DW_OP_nop)
            push(&machine, combine(&machine, atom));
    }
    *ret = pop(&machine);
    return !machine.has_failed;
}
