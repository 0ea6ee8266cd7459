#include "arch/decode.h"

#include "arch/aarch64/encoding.h"

enum { FIRST_CALLEE_SAVED = 19, STACK_POINTER = 31 };

/* mov x8, SYS_rt_sigreturn; svc 0 */
static const uint32_t signal_return[] = {0xd2800008 | SYS_rt_sigreturn << 5, MW_SUPERVISOR_CALL};

struct mw_destination mw_call_before(const uint8_t code[static MW_LONGEST_CALL], uint64_t end)
{
    const uint32_t instruction = end % INSTRUCTION_SIZE ? 0 : instruction_at(code);
    if (is(BL, instruction))
        return (struct mw_destination){MW_DIRECT, target_of(instruction, end - INSTRUCTION_SIZE)};
    return (struct mw_destination){is(BLR, instruction) ? MW_COMPUTED : MW_NOWHERE};
}

/* The first word that the code reads with the pair of ADRP and LDR, or 0. */
static uint64_t first_word_read(const uint8_t code[static MW_STUB_SIZE], uint64_t start)
{
    uint64_t pages[STACK_POINTER + 1] = {0};
    for (size_t at = 0; at < MW_STUB_SIZE; at += INSTRUCTION_SIZE) {
        const uint32_t instruction = instruction_at(code + at);
        if (is(ADRP, instruction))
            pages[destination_of(instruction)] = target_of(instruction, start + at);
        if (is(LDR, instruction) && pages[base_of(instruction)])
            return pages[base_of(instruction)] + field(instruction, 10, 12) * sizeof(uint64_t);
    }
    return 0;
}

/* A stub is known by x16, which a compiler does not start a function with. */
struct mw_destination mw_stub_at(const uint8_t code[static MW_STUB_SIZE], uint64_t start)
{
    const uint32_t first =
        instruction_at(code + (instruction_at(code) == BTI_C ? INSTRUCTION_SIZE : 0));
    const uint64_t word =
        is(ADRP, first) && destination_of(first) == 16 ? first_word_read(code, start) : 0;
    return (struct mw_destination){word ? MW_STORED : MW_NOWHERE, word};
}

uint64_t mw_branch_at(const uint8_t code[static MW_LONGEST_CALL], uint64_t start)
{
    const uint32_t instruction = start % INSTRUCTION_SIZE ? 0 : instruction_at(code);
    return is(B, instruction) ? target_of(instruction, start) : 0;
}

static struct mw_argument sum_of(struct mw_argument base, uint64_t constant)
{
    return base.address ? (struct mw_argument){base.address + constant}
                        : (struct mw_argument){.offset = base.offset + constant};
}

/* Nearly every other instruction writes the register in its lowest bits. The pairs that a function
 * restores as it returns are passed over, since the code after the return does not see them. */
static void forget_written(struct mw_argument *registers, uint32_t instruction)
{
    static const struct form control = {0x1c000000, 0x14000000};
    static const struct form on_vectors = {0x0e000000, 0x0c000000};
    static const struct form transfer = {0x0a000000, 0x08000000};
    static const struct form pair = {0x38000000, 0x28000000};
    const bool is_load = field(instruction, 22, is(pair, instruction) ? 1 : 2);
    const bool restores =
        base_of(instruction) == STACK_POINTER && destination_of(instruction) >= FIRST_CALLEE_SAVED;
    if (is(control, instruction) || is(on_vectors, instruction) ||
        (is(transfer, instruction) && (!is_load || restores)))
        return;
    registers[destination_of(instruction)] = (struct mw_argument){0};
    if (is(pair, instruction))
        registers[field(instruction, 10, 5)] = (struct mw_argument){0};
}

/* An address takes two instructions or more, which may lie far apart. So the answer comes at the
 * call. */
struct mw_argument mw_argument_before(struct mw_register_guesses *guesses,
                                      const uint8_t code[static MW_LONGEST_CALL], uint64_t end)
{
    struct mw_argument *registers = guesses->registers;
    struct mw_argument argument = {0};
    const uint32_t instruction = instruction_at(code);
    struct mw_argument *written = &registers[destination_of(instruction)];
    if (end % INSTRUCTION_SIZE)
        return argument;
    if (is(BL, instruction) || is(BLR, instruction)) {
        argument = registers[0];
        memset(registers, 0, FIRST_CALLEE_SAVED * sizeof *registers);
    } else if (is(ADR, instruction) || is(ADRP, instruction)) {
        *written = (struct mw_argument){target_of(instruction, end - INSTRUCTION_SIZE)};
    } else if ((is(ADD, instruction) || is(ADD_HIGH, instruction)) &&
               base_of(instruction) != STACK_POINTER && base_of(instruction) != MW_FP) {
        *written = sum_of(registers[base_of(instruction)], field(instruction, 10, 12)
                                                               << (is(ADD, instruction) ? 0 : 12));
    } else if (is(MOV, instruction)) {
        *written = registers[field(instruction, 16, 5)];
    } else {
        forget_written(registers, instruction);
    }
    return argument;
}

uint64_t mw_errno_offset_at(const uint8_t code[static MW_STUB_SIZE], uint64_t start)
{
    return first_word_read(code, start);
}

const uint8_t *mw_find_signal_return(const uint8_t *code, size_t size)
{
    return memmem(code, size, signal_return, sizeof signal_return);
}

bool mw_is_bare_signal_return(const uint8_t code[static MW_SIGNAL_RETURN_SIZE])
{
    return memcmp(code, signal_return, sizeof signal_return) == 0;
}
