#include "sources/process/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "arch/decode.h"
#include "base/glibc.h"

enum { LARGEST_FRAME = 256 << 10, FRAME_ALIGNMENT = 16, MOST_TRIALS = 32, TRIAL_DEPTH = 4 };
enum { MOST_OPERANDS = 16 };

/* Evaluates the DWARF expressions in unwind rules, which libdw has decoded. */
struct machine {
    uint64_t stack[MOST_OPERANDS];
    size_t depth;
    bool has_failed;
};

static void push(struct machine *machine, uint64_t value)
{
    machine->has_failed |= machine->depth == MOST_OPERANDS;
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

/* Fails if the expression needs a register that is not known. */
static bool evaluate(struct mw_target *target, const struct mw_registers *registers,
                     uint64_t frame_address, const Dwarf_Op *operations, size_t count,
                     uint64_t *ret)
{
    struct machine machine = {0};
    for (size_t i = 0; i < count; i++) {
        const Dwarf_Op *step = &operations[i];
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

enum outcome { STEPPED, AT_THE_END, NEEDS_A_REGISTER, NEEDS_THE_LINK, LOST };

struct position {
    struct mw_registers registers;
    bool is_after_call; /* the PC is a return address, not an interrupted instruction */
    bool sp_is_guessed; /* it may be too low */
};

static uint64_t address_of(const struct position *position)
{
    return position->registers.values[MW_PC] - position->is_after_call;
}

/* A signature takes the bits that no address of the process needs. The first stack lies near the
 * highest that there can be. */
static uint64_t strip_signature(const struct mw_target *target, uint64_t return_address)
{
    if (!MW_HAS_LINK_REGISTER || !target->mappings.count)
        return return_address;
    return return_address &
           UINT64_MAX >> __builtin_clzll((mw_vec_last(&target->mappings)->end - 1) | 1);
}

struct saving {
    Dwarf_Op scratch[3];
    Dwarf_Op *operations; /* if there are none, NULL for a register that is unchanged */
    size_t count;
};

static bool find_saving(Dwarf_Frame *rules, unsigned number, struct saving *ret)
{
    return dwarf_frame_register(rules, (int)number, ret->scratch, &ret->operations, &ret->count) ==
           0;
}

static void restore(struct mw_target *target, Dwarf_Frame *rules, const struct mw_registers *callee,
                    unsigned number, struct mw_registers *caller)
{
    struct saving how;
    uint64_t value;
    if (!find_saving(rules, number, &how))
        return;
    if (!how.count) {
        if (MW_CALLEE_SAVED & MW_BIT(number) && mw_register_is_known(callee, number))
            mw_register_set(caller, number, callee->values[number]);
        return;
    }
    const unsigned last = how.operations[how.count - 1].atom;
    if (evaluate(target, callee, caller->values[MW_SP], how.operations, how.count, &value) &&
        (last == DW_OP_stack_value || last == DW_OP_regx ||
         mw_target_read(target, value, &value, sizeof value)))
        mw_register_set(caller, number, value);
}

/* A function that saves a frame record mostly points the frame pointer at it. So this gives the
 * frame's address without the stack pointer. */
static void correct_frame_address(struct mw_target *target, Dwarf_Frame *rules,
                                  const struct mw_registers *callee, uint64_t *frame_address)
{
    struct saving how;
    uint64_t record;
    if (find_saving(rules, MW_FP, &how) && how.count &&
        evaluate(target, callee, *frame_address, how.operations, how.count, &record) &&
        callee->values[MW_FP] - record <= LARGEST_FRAME)
        *frame_address += callee->values[MW_FP] - record;
}

/* Succeeds if the position is at what a signal's handler returns to. */
static bool leave_signal_frame(struct mw_target *target, struct position *position)
{
    struct mw_registers *registers = &position->registers;
    struct mw_registers interrupted = {.known = MW_BIT(MW_REGISTER_COUNT) - 1};
    uint8_t code[MW_SIGNAL_RETURN_SIZE];
    if (!mw_target_read(target, registers->values[MW_PC], code, sizeof code) ||
        !mw_is_bare_signal_return(code) ||
        !mw_target_read(target, registers->values[MW_SP] + MW_SIGNAL_REGISTERS, interrupted.values,
                        sizeof interrupted.values))
        return false;
    *position = (struct position){interrupted};
    return true;
}

/* Succeeds if the thread was stopped in a PLT stub. With a link register those have no unwind
 * rules, and no frame. */
static bool leave_stub(struct mw_target *target, struct position *position)
{
    const struct mw_registers *registers = &position->registers;
    if (!mw_register_is_known(registers, MW_LINK) || position->is_after_call ||
        !MW_HAS_LINK_REGISTER)
        return false;
    for (uint64_t back = 0; back < MW_STUB_SIZE; back += MW_LONGEST_CALL) {
        uint8_t code[MW_STUB_SIZE];
        const uint64_t start = registers->values[MW_PC] - back;
        if (!mw_target_read(target, start, code, sizeof code) || !mw_stub_at(code, start).form)
            continue;
        struct position caller = {.is_after_call = true};
        for (unsigned number = 0; number < MW_REGISTER_COUNT; number++)
            if (registers->known & (MW_CALLEE_SAVED | MW_BIT(MW_SP)) & MW_BIT(number))
                mw_register_set(&caller.registers, number, registers->values[number]);
        mw_register_set(&caller.registers, MW_PC,
                        strip_signature(target, registers->values[MW_LINK]));
        *position = caller;
        return true;
    }
    return false;
}

/* The fallback for generated code, which has no unwind rules. */
static enum outcome follow_frame_pointer(struct mw_target *target, struct position *position)
{
    const struct mw_registers *callee = &position->registers;
    const uint64_t frame = callee->values[MW_FP];
    uint64_t saved[2];
    if (!mw_register_is_known(callee, MW_FP))
        return NEEDS_A_REGISTER;
    if (frame - callee->values[MW_SP] > LARGEST_FRAME ||
        !mw_target_read(target, frame, saved, sizeof saved) ||
        !mw_target_mapping(target, saved[1] = strip_signature(target, saved[1])))
        return LOST;
    *position = (struct position){.is_after_call = true, .sp_is_guessed = MW_HAS_LINK_REGISTER};
    mw_register_set(&position->registers, MW_FP, saved[0]);
    mw_register_set(&position->registers, MW_PC, saved[1]);
    mw_register_set(&position->registers, MW_SP, frame + sizeof saved);
    return STEPPED;
}

static enum outcome step(struct mw_target *target, struct position *position)
{
    const struct mw_module *module = mw_module_at(target, address_of(position));
    mw_autofree Dwarf_Frame *rules =
        module ? mw_binary_unwind_rules(module->binary, address_of(position) - module->bias) : NULL;
    if (!rules && address_of(position) - target->program_address < MW_LONGEST_ENTRY_CODE)
        return AT_THE_END;
    if (!rules)
        return leave_signal_frame(target, position) || leave_stub(target, position)
                   ? STEPPED
                   : follow_frame_pointer(target, position);
    const struct mw_registers *callee = &position->registers;
    Dwarf_Op *rule;
    size_t count;
    uint64_t frame_address;
    bool is_signal_frame = false;
    const unsigned link = (unsigned)dwarf_frame_info(rules, NULL, NULL, &is_signal_frame);
    struct saving link_saving;
    if (link >= MW_REGISTER_COUNT || !find_saving(rules, link, &link_saving) ||
        dwarf_frame_cfa(rules, &rule, &count) != 0)
        return LOST;
    if (!evaluate(target, callee, 0, rule, count, &frame_address))
        return NEEDS_A_REGISTER;
    if (position->sp_is_guessed)
        correct_frame_address(target, rules, callee, &frame_address);

    struct mw_registers caller = {0};
    mw_register_set(&caller, MW_SP, frame_address);
    for (unsigned number = 0; number < MW_REGISTER_COUNT; number++)
        if (number != MW_SP)
            restore(target, rules, callee, number, &caller);
    const bool is_leaf = link != MW_PC && !link_saving.operations;
    const struct mw_registers *holder = is_leaf ? callee : &caller;
    if (!mw_register_is_known(holder, link))
        return is_leaf ? NEEDS_THE_LINK : AT_THE_END;
    const uint64_t return_address = strip_signature(target, holder->values[link]);
    if (position->sp_is_guessed && !mw_module_at(target, return_address))
        return LOST;
    caller.known &= ~MW_BIT(link);
    mw_register_set(&caller, MW_PC, return_address);
    if (!is_signal_frame && (!caller.values[MW_PC] || frame_address < callee->values[MW_SP]))
        return LOST;
    *position = (struct position){caller, !is_signal_frame};
    return STEPPED;
}

enum fit { IS_NO_CALLER, CALLS_ANOTHER, MAY_CALL_IT, CALLS_IT };

static struct mw_destination destination_before(struct mw_target *target, uint64_t returned_to)
{
    uint8_t code[MW_STUB_SIZE];
    if (!mw_target_read(target, returned_to - MW_LONGEST_CALL, code, MW_LONGEST_CALL))
        return (struct mw_destination){MW_NOWHERE};
    struct mw_destination callee = mw_call_before(code, returned_to);
    if (callee.form == MW_DIRECT && mw_target_read(target, callee.address, code, sizeof code) &&
        mw_stub_at(code, callee.address).form)
        callee = mw_stub_at(code, callee.address);
    if (callee.form == MW_STORED)
        callee.address = mw_target_u64(target, callee.address);
    return callee;
}

uint64_t mw_callee_before(struct mw_target *target, uint64_t returned_to)
{
    return destination_before(target, returned_to).address;
}

/* Whether the instruction before `returned_to` calls the function around `address`. */
static enum fit fit_of(struct mw_target *target, uint64_t returned_to, uint64_t address)
{
    const struct mw_destination callee = destination_before(target, returned_to);
    if (callee.form == MW_NOWHERE || !mw_module_at(target, returned_to))
        return IS_NO_CALLER;
    if (callee.form == MW_COMPUTED)
        return MAY_CALL_IT;
    const uint64_t entry = callee.address;
    const char *function = mw_function_at(target, address);
    if (entry > address || mw_module_at(target, entry) != mw_module_at(target, address) ||
        mw_function_at(target, entry) != function)
        return CALLS_ANOTHER;
    return function ? CALLS_IT : MAY_CALL_IT;
}

static bool can_unwind_from(struct mw_target *target, struct position position)
{
    for (int i = 0; i < TRIAL_DEPTH; i++) {
        const enum outcome outcome = step(target, &position);
        if (outcome != STEPPED)
            return outcome == AT_THE_END;
        if (position.is_after_call && !mw_module_at(target, address_of(&position)))
            return false;
    }
    return true;
}

/* Guesses the frame pointer by trying each stack slot. Frames also contain stale return addresses,
 * so a guess counts only if its call instruction fits and unwinding can continue from there. */
static enum fit find_frame_pointer(struct mw_target *target, struct position *position)
{
    const uint64_t bottom = mw_round_up(position->registers.values[MW_SP], FRAME_ALIGNMENT);
    const struct mw_mapping *stack = mw_target_mapping(target, bottom);
    const uint64_t top = stack ? mw_min(stack->end, bottom + LARGEST_FRAME) : 0;
    enum fit best = IS_NO_CALLER;
    uint64_t found = 0;
    for (uint64_t frame = bottom, trials = 0;
         frame < top && trials < MOST_TRIALS && best < MAY_CALL_IT; frame += FRAME_ALIGNMENT) {
        struct position trial = *position;
        mw_register_set(&trial.registers, MW_FP, frame);
        const enum fit fit =
            step(target, &trial) == STEPPED
                ? fit_of(target, trial.registers.values[MW_PC], address_of(position))
                : IS_NO_CALLER;
        trials += fit > best;
        if (fit > best && can_unwind_from(target, trial))
            best = fit, found = frame;
    }
    if (found)
        mw_register_set(&position->registers, MW_FP, found);
    return best;
}

/* For a function that has its return address only in a register that is not known. Its caller is
 * lost, but has left a frame record that leads to the one after. */
static enum outcome skip_caller(struct mw_target *target, struct position *position)
{
    const uint64_t bottom = position->registers.values[MW_SP];
    for (uint64_t frame = bottom, trials = 0;
         frame < bottom + LARGEST_FRAME && trials < MOST_TRIALS; frame += FRAME_ALIGNMENT) {
        struct position trial = *position;
        mw_register_set(&trial.registers, MW_FP, frame);
        if (follow_frame_pointer(target, &trial) != STEPPED ||
            !destination_before(target, trial.registers.values[MW_PC]).form)
            continue;
        trials++;
        if (can_unwind_from(target, trial)) {
            *position = trial;
            return STEPPED;
        }
    }
    return LOST;
}

void mw_unwind(struct mw_target *target, struct mw_registers registers, struct mw_native_stack *ret)
{
    struct position position = {registers};
    enum outcome outcome = mw_register_is_known(&registers, MW_PC) ? STEPPED : LOST;
    ret->frames.count = 0;
    ret->is_unsure = false;
    while (outcome == STEPPED && ret->frames.count < MW_DEEPEST_STACK) {
        struct mw_native_frame *frame =
            mw_vec_push(&ret->frames, {address_of(&position), position.registers});
        outcome = step(target, &position);
        if (outcome == NEEDS_A_REGISTER && !mw_register_is_known(&position.registers, MW_FP)) {
            ret->is_unsure |= find_frame_pointer(target, &position) != CALLS_IT;
            outcome = step(target, &position);
        }
        ret->is_unsure |= outcome == NEEDS_A_REGISTER || outcome == NEEDS_THE_LINK;
        if (outcome == NEEDS_THE_LINK)
            outcome = skip_caller(target, &position);
        frame->is_signal_frame = outcome == STEPPED && !position.is_after_call;
    }
    ret->is_cut = outcome == STEPPED;
}

uint64_t mw_word_of_piece(struct mw_target *target, const struct mw_native_frame *frame,
                          const struct mw_module *module, const struct mw_piece *piece,
                          uint64_t offset)
{
    if (piece->place == MW_NEAR_FRAME)
        return mw_target_u64(target,
                             frame[1].registers.values[MW_SP] + piece->displacement + offset);
    if (piece->place == MW_CONSTANT_ADDRESS)
        return offset ? 0 : piece->displacement + module->bias;
    if (!mw_register_is_known(&frame->registers, piece->number))
        return 0;
    const uint64_t value = frame->registers.values[piece->number] + piece->displacement;
    return piece->place == MW_NEAR_REGISTER ? mw_target_u64(target, value + offset)
           : offset                         ? 0
                                            : value;
}
