/* x86-64's encoding: prefixes, an opcode, perhaps a ModRM byte with a SIB byte and a displacement,
 * and perhaps an immediate. */
#include "arch/detour.h"

#include <string.h>

/* What follows each opcode:
 *     .  nothing         m  ModRM                b  8 bits         B  ModRM and 8 bits
 *     z  16 or 32 bits   Z  ModRM and that       v  as z, or 64    j  J  a branch of 8 or 32 bits
 *     t  T  ModRM, and for TEST also b or z      p  it is a prefix     x  not understood */
static const char plain_opcodes[] = "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxx"
                                    "mmmmbzpxmmmmbzpxmmmmbzpxmmmmbzpx"
                                    "pppppppppppppppp................"
                                    "xxxmppppzZbBxxxxjjjjjjjjjjjjjjjj"
                                    "BZxBmmmmmmmmmmmm..........x....."
                                    "xxxx....bz......bbbbbbbbvvvvvvvv"
                                    "BBx.xxBZx.xx.bxxmmmmxxxxmmmmmmmm"
                                    "xxxxxxxxJJxjxxxxpxpp..tT......mm";

/* After 0F. */
static const char escaped_opcodes[] = "xxxxx.xxxxx.xmxxmmmmmmmmmmmmmmmm"
                                      "xxxxxxxxmmmmmmmmx.xxxxxxxxxxxxxx"
                                      "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmmBBBBmmm.xxxxmmmm"
                                      "JJJJJJJJJJJJJJJJmmmmmmmmmmmmmmmm"
                                      "xx.mBmxxxxxmBmmmmmmmmmmmmxBmmmmm"
                                      "mmBmBBBm........mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmx";

_Static_assert(sizeof plain_opcodes == 257 && sizeof escaped_opcodes == 257, "a letter for each");

enum {
    LONGEST_INSTRUCTION = 15,
    JUMP_SIZE = 5,
    ESCAPE = 0x0f,
    OPERANDS_16 = 0x66,
    LONG_CONDITION = 0x80, /* after ESCAPE */
    VEX_3 = 0xc4,
    VEX_2 = 0xc5,
    CALL = 0xe8,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    INDIRECT = 0xff,
};

struct instruction {
    size_t size; /* 0 if it is not understood */
    uint8_t opcode;
    char form;
    bool is_call;
    size_t distance_at; /* of a 32-bit distance from its end to data; or 0 */
    int32_t branch_distance;
};

/* Returns the position after the ModRM byte at `at`, and after what belongs to that. */
static size_t pass_operand(const uint8_t *code, size_t at, struct instruction *instruction)
{
    enum { HAS_SIB = 4, NO_BASE = 5, REGISTER = 3 };
    const unsigned mode = code[at] >> 6;
    unsigned base = code[at++] & 7;
    if (mode == 0 && base == NO_BASE)
        instruction->distance_at = at;
    if (mode != REGISTER && base == HAS_SIB)
        base = code[at++] & 7;
    return at + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == NO_BASE) ? 4 : 0);
}

/* Reads the opcode at *at, with the bytes that choose its table. */
static void read_opcode(const uint8_t *code, size_t *at, struct instruction *ret)
{
    enum { PLAIN, ESCAPED, ESCAPED_38, ESCAPED_3A };
    const uint8_t first = code[*at];
    const uint8_t second = code[*at + 1];
    unsigned table = PLAIN;
    if (first == VEX_2 || first == VEX_3) {
        table = first == VEX_2 ? ESCAPED : second & 31U;
        *at += first == VEX_2 ? 2 : 3;
    } else if (first == ESCAPE) {
        table = second == 0x38 ? ESCAPED_38 : second == 0x3a ? ESCAPED_3A : ESCAPED;
        *at += table == ESCAPED ? 1 : 2;
    }
    ret->opcode = code[(*at)++];
    const char forms[] = {plain_opcodes[ret->opcode], escaped_opcodes[ret->opcode], 'm', 'B', 'x'};
    ret->form = forms[mw_min(table, mw_countof(forms) - 1)];
    ret->is_call = table == PLAIN &&
                   (ret->opcode == CALL || (ret->opcode == INDIRECT && (code[*at] >> 4 & 3) == 1));
}

static struct instruction decode(const uint8_t *start, size_t size)
{
    uint8_t code[2 * LONGEST_INSTRUCTION] = {0};
    memcpy(code, start, size = mw_min(size, LONGEST_INSTRUCTION));
    size_t at = 0;
    size_t word = 4;
    while (plain_opcodes[code[at]] == 'p')
        word = code[at++] == OPERANDS_16 ? 2 : word;
    const bool is_wide = at && (code[at - 1] & 0xf8) == 0x48; /* REX.W */
    word = is_wide ? 4 : word;

    struct instruction instruction = {0};
    read_opcode(code, &at, &instruction);
    const char form = instruction.form;
    const bool is_test = (code[at] >> 3 & 7) < 2;
    if (strchr("mBZtT", form))
        at = pass_operand(code, at, &instruction);
    if (form == 'j')
        instruction.branch_distance = code[at] - (code[at] & 0x80) * 2;
    if (form == 'J')
        memcpy(&instruction.branch_distance, code + at, sizeof(int32_t));
    if (strchr("bBj", form) || (form == 't' && is_test))
        at++;
    else if (strchr("zZv", form) || (form == 'T' && is_test))
        at += form == 'v' && is_wide ? 8 : word;
    else if (form == 'J')
        at += 4;
    instruction.size = form != 'x' && form != 'p' && at <= size ? at : 0;
    return instruction;
}

struct mw_patch mw_plan_patch(uint8_t *code, size_t size, const void *target MW_UNUSED)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    const size_t kept =
        size >= sizeof endbr64 && memcmp(code, endbr64, sizeof endbr64) == 0 ? sizeof endbr64 : 0;
    return (struct mw_patch){code + kept, size - kept, JUMP_SIZE};
}

static bool is_branch(const struct instruction *instruction)
{
    return instruction->form == 'j' || instruction->form == 'J';
}

/* After an instruction that is not understood, any byte may start one. */
static bool has_branch_into(const uint8_t *code, size_t size, size_t moved_size)
{
    bool is_lost = false;
    for (size_t at = 0; at < size;) {
        const struct instruction instruction = decode(code + at, size - at);
        const size_t target = at + instruction.size + (size_t)instruction.branch_distance;
        if (instruction.size && is_branch(&instruction) && target && target < moved_size)
            return true;
        is_lost |= !instruction.size;
        at += is_lost ? 1 : instruction.size;
    }
    return false;
}

/* Writes the distance from `end` to `target` at `place`. Fails if it is too far. */
static bool write_distance(uint8_t *place, const uint8_t *end, uintptr_t target)
{
    const intptr_t distance = (intptr_t)(target - (uintptr_t)end);
    memcpy(place, &(int32_t){(int32_t)distance}, sizeof(int32_t));
    return distance == (int32_t)distance;
}

/* Returns the end of the copy, or NULL. A call is refused, since no unwinder knows the copy. */
static uint8_t *move(const uint8_t *code, const struct instruction *instruction, uint8_t *out)
{
    const uintptr_t end = (uintptr_t)code + instruction->size;
    if (!instruction->size || instruction->is_call)
        return NULL;
    if (is_branch(instruction)) {
        const bool is_jump = instruction->opcode == JUMP || instruction->opcode == SHORT_JUMP;
        if (!is_jump)
            *out++ = ESCAPE;
        *out++ = is_jump ? JUMP : (uint8_t)(LONG_CONDITION | (instruction->opcode & 15));
        return write_distance(out, out + 4, end + (uintptr_t)instruction->branch_distance) ? out + 4
                                                                                           : NULL;
    }
    uint8_t *const copy_end = mempcpy(out, code, instruction->size);
    if (!instruction->distance_at)
        return copy_end;
    int32_t distance;
    memcpy(&distance, code + instruction->distance_at, sizeof distance);
    return write_distance(out + instruction->distance_at, copy_end, end + (uintptr_t)distance)
               ? copy_end
               : NULL;
}

bool mw_calls_at_once(struct mw_patch patch)
{
    struct instruction instruction = {.size = 1};
    for (size_t at = 0; at < JUMP_SIZE && instruction.size && !instruction.is_call;
         at += instruction.size)
        instruction = decode(patch.code + at, patch.size - at);
    return instruction.is_call;
}

bool mw_move_start(struct mw_patch patch, uint8_t ret[static MW_MOVED_SIZE])
{
    uint8_t *out = ret;
    size_t moved_size = 0;
    while (out && moved_size < JUMP_SIZE) {
        const struct instruction instruction =
            decode(patch.code + moved_size, patch.size - moved_size);
        out = move(patch.code + moved_size, &instruction, out);
        moved_size += instruction.size;
    }
    if (!out || has_branch_into(patch.code, patch.size, moved_size))
        return false;
    *out = JUMP;
    return write_distance(out + 1, out + JUMP_SIZE, (uintptr_t)patch.code + moved_size);
}

void mw_write_entry(uint8_t ret[static MW_ENTRY_SIZE], const void *hook, const void *context)
{
    static const uint8_t load_r9[] = {0x49, 0xb9};
    static const uint8_t jump_through_next_word[] = {INDIRECT, 0x25, 0, 0, 0, 0};
    uint8_t *out = mempcpy(ret, load_r9, sizeof load_r9);
    out = mempcpy(out, &context, sizeof context);
    out = mempcpy(out, jump_through_next_word, sizeof jump_through_next_word);
    memcpy(out, &hook, sizeof hook);
}

void mw_write_jump(struct mw_patch patch, const void *target)
{
    uint8_t jump[JUMP_SIZE] = {JUMP};
    write_distance(jump + 1, patch.code + sizeof jump, (uintptr_t)target);
    memcpy(patch.code, jump, sizeof jump);
}
