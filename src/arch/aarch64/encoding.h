/* AArch64's encoding. Each instruction is an aligned word of 32 bits. */
#pragma once

#include <string.h>

#include "arch/arch.h"

enum { INSTRUCTION_SIZE = 4 };

#define BTI_C UINT32_C(0xd503245f)

/* An instruction is of a form if these of its bits have this value. */
struct form {
    uint32_t mask;
    uint32_t value;
};

static const struct form ADD = {0xffc00000, 0x91000000};      /* of 64 bits, with a constant */
static const struct form ADD_HIGH = {0xffc00000, 0x91400000}; /* the constant is shifted by 12 */
static const struct form ADR = {0x9f000000, 0x10000000};
static const struct form ADRP = {0x9f000000, 0x90000000};
static const struct form B = {0xfc000000, 0x14000000};
static const struct form B_COND = {0xff000000, 0x54000000};
static const struct form BL = {0xfc000000, 0x94000000};
static const struct form BLR = {0xfefff000, 0xd63f0000}; /* with those that check a signature */
static const struct form BR = {0xfffffc1f, 0xd61f0000};
static const struct form BTI = {0xffffff3f, 0xd503241f};
static const struct form CBZ = {0x7e000000, 0x34000000}; /* with CBNZ */
static const struct form LDR = {0xffc00000, 0xf9400000}; /* of 64 bits, at a constant offset */
static const struct form LDR_LITERAL = {0x3b000000, 0x18000000}; /* into a register of any kind */
static const struct form MOV = {0xffe0ffe0, 0xaa0003e0};
static const struct form RET = {0xfffffc1f, 0xd65f0000};
static const struct form TBZ = {0x7e000000, 0x36000000}; /* with TBNZ */

static inline bool is(struct form form, uint32_t instruction)
{
    return (instruction & form.mask) == form.value;
}

static inline uint32_t instruction_at(const uint8_t *code)
{
    uint32_t instruction;
    memcpy(&instruction, code, sizeof instruction);
    return instruction;
}

static inline uint32_t field(uint32_t instruction, unsigned lowest, unsigned width)
{
    return instruction >> lowest & ((1U << width) - 1);
}

static inline uint64_t signed_field(uint32_t instruction, unsigned lowest, unsigned width)
{
    const uint64_t sign = MW_BIT(width - 1);
    return (field(instruction, lowest, width) ^ sign) - sign;
}

static inline uint32_t destination_of(uint32_t instruction)
{
    return field(instruction, 0, 5);
}

static inline uint32_t base_of(uint32_t instruction)
{
    return field(instruction, 5, 5);
}

/* The address that an instruction at `here` names by its distance, or 0 if it is not one that does.
 */
static inline uint64_t target_of(uint32_t instruction, uint64_t here)
{
    const uint64_t distance = signed_field(instruction, 5, 19) * INSTRUCTION_SIZE;
    if (is(B, instruction) || is(BL, instruction))
        return here + signed_field(instruction, 0, 26) * INSTRUCTION_SIZE;
    if (is(B_COND, instruction) || is(CBZ, instruction) || is(LDR_LITERAL, instruction))
        return here + distance;
    if (is(TBZ, instruction))
        return here + signed_field(instruction, 5, 14) * INSTRUCTION_SIZE;
    if (is(ADR, instruction))
        return here + distance + field(instruction, 29, 2);
    if (is(ADRP, instruction))
        return ((here >> 12) + distance + field(instruction, 29, 2)) << 12;
    return 0;
}
