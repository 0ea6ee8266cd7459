/* A function may lose x16 and x17 on its way in, so the jumps use those. */
#include "arch/detour.h"

#include "arch/aarch64/encoding.h"

enum { FAR_JUMP_SIZE = 3 * INSTRUCTION_SIZE, SIXTH_ARGUMENT = 5, SCRATCH = 17 };

#define NEAR_REACH (128 * MW_MIB)

static uint8_t *emit(uint8_t *out, uint32_t instruction)
{
    return mempcpy(out, &instruction, sizeof instruction);
}

static bool is_near(const uint8_t *from, uintptr_t target)
{
    return target - (uintptr_t)from + NEAR_REACH < 2 * NEAR_REACH;
}

static uint8_t *emit_address(uint8_t *out, uint32_t number, uintptr_t address)
{
    const uint32_t pages = (uint32_t)((address >> 12) - ((uintptr_t)out >> 12));
    out = emit(out, ADRP.value | field(pages, 0, 2) << 29 | field(pages, 2, 19) << 5 | number);
    return emit(out, ADD.value | field((uint32_t)address, 0, 12) << 10 | number << 5 | number);
}

/* In code that is built for BTI, a BR must land on a mark, but a RET need not. */
static uint8_t *emit_jump(uint8_t *out, uintptr_t target, struct form if_far)
{
    if (is_near(out, target))
        return emit(out, B.value | field((uint32_t)(target - (uintptr_t)out), 2, 26));
    return emit(emit_address(out, SCRATCH, target), if_far.value | SCRATCH << 5);
}

static bool is_conditional(uint32_t instruction)
{
    return is(B_COND, instruction) || is(CBZ, instruction) || is(TBZ, instruction);
}

static bool is_call(uint32_t instruction)
{
    return is(BL, instruction) || is(BLR, instruction);
}

/* The opposite branch skips a jump to the target. */
static uint8_t *move_conditional(uint32_t instruction, uintptr_t target, uint8_t *out)
{
    const uint32_t distance_bits = (is(TBZ, instruction) ? 0x3fffU : 0x7ffffU) << 5;
    const uint32_t opposite = instruction ^ (is(B_COND, instruction) ? 1 : 1U << 24);
    uint8_t *const end = emit_jump(out + INSTRUCTION_SIZE, target, RET);
    emit(out, (opposite & ~distance_bits) | (uint32_t)(end - out) / INSTRUCTION_SIZE << 5);
    return end;
}

/* Returns the end of the copy, or NULL. A call is refused, since no unwinder knows the copy. */
static uint8_t *move(const uint8_t *code, uint8_t *out)
{
    const uint32_t instruction = instruction_at(code);
    const uintptr_t target = target_of(instruction, (uintptr_t)code);
    if (is_call(instruction) || is(LDR_LITERAL, instruction))
        return NULL;
    if (is(B, instruction))
        return emit_jump(out, target, RET);
    if (is_conditional(instruction))
        return move_conditional(instruction, target, out);
    return target ? emit_address(out, destination_of(instruction), target) : emit(out, instruction);
}

static bool has_branch_into(struct mw_patch patch)
{
    for (size_t at = 0; at + INSTRUCTION_SIZE <= patch.size; at += INSTRUCTION_SIZE) {
        const uint32_t instruction = instruction_at(patch.code + at);
        const uintptr_t offset =
            target_of(instruction, (uintptr_t)patch.code + at) - (uintptr_t)patch.code;
        if ((is(B, instruction) || is_conditional(instruction)) && offset &&
            offset < patch.jump_size)
            return true;
    }
    return false;
}

struct mw_patch mw_plan_patch(uint8_t *code, size_t size, const void *target)
{
    const size_t kept =
        size >= INSTRUCTION_SIZE && is(BTI, instruction_at(code)) ? INSTRUCTION_SIZE : 0;
    return (struct mw_patch){code + kept, size - kept,
                             is_near(code + kept, (uintptr_t)target) ? INSTRUCTION_SIZE
                                                                     : FAR_JUMP_SIZE};
}

bool mw_calls_at_once(struct mw_patch patch)
{
    for (size_t at = 0; at < patch.jump_size; at += INSTRUCTION_SIZE)
        if (is_call(instruction_at(patch.code + at)))
            return true;
    return false;
}

bool mw_move_start(struct mw_patch patch, uint8_t ret[static MW_MOVED_SIZE])
{
    uint8_t *out = ret;
    for (size_t at = 0; out && at < patch.jump_size; at += INSTRUCTION_SIZE)
        out = move(patch.code + at, out);
    if (!out || has_branch_into(patch))
        return false;
    emit_jump(out, (uintptr_t)patch.code + patch.jump_size, RET);
    return true;
}

/* Each load takes the word that lies `distance` bytes after it. */
static uint8_t *emit_load(uint8_t *out, uint32_t number, uint32_t distance)
{
    enum { OF_64_BITS = 1 << 30 };
    return emit(out, LDR_LITERAL.value | OF_64_BITS | distance / INSTRUCTION_SIZE << 5 | number);
}

void mw_write_entry(uint8_t ret[static MW_ENTRY_SIZE], const void *hook, const void *context)
{
    enum { WORDS_AT = 16 };
    uint8_t *out = emit_load(ret, SIXTH_ARGUMENT, WORDS_AT);
    out = emit_load(out, SCRATCH, WORDS_AT + sizeof context - INSTRUCTION_SIZE);
    emit(out, BR.value | SCRATCH << 5);
    memcpy(ret + WORDS_AT, (const void *[]){context, hook}, MW_ENTRY_SIZE - WORDS_AT);
}

void mw_write_jump(struct mw_patch patch, const void *target)
{
    emit_jump(patch.code, (uintptr_t)target, BR);
}
