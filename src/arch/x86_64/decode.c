#include "arch/decode.h"

#include <string.h>

/* Resolves the 32-bit displacement just before `end`. `address` is where `end` is in the target. */
static uint64_t relative(const uint8_t *end, uint64_t address)
{
    int32_t distance;
    memcpy(&distance, end - sizeof distance, sizeof distance);
    return address + (uint64_t)(int64_t)distance;
}

struct mw_destination mw_call_before(const uint8_t code[static MW_LONGEST_CALL], uint64_t end)
{
    const uint8_t *after = code + MW_LONGEST_CALL;
    if (after[-5] == 0xe8)
        return (struct mw_destination){MW_DIRECT, relative(after, end)};
    if (after[-6] == 0xff && after[-5] == 0x15)
        return (struct mw_destination){MW_STORED, relative(after, end)};
    for (int size = 2; size <= MW_LONGEST_CALL; size++)
        if (after[-size] == 0xff && (after[1 - size] & 0x38) == 0x10)
            return (struct mw_destination){MW_COMPUTED};
    return (struct mw_destination){MW_NOWHERE};
}

static uint64_t address_loaded_before(const uint8_t code[static MW_LONGEST_CALL], uint64_t end)
{
    const uint8_t *after = code + MW_LONGEST_CALL;
    if ((after[-7] & 0xfb) == 0x48 && after[-6] == 0x8d && (after[-5] & 0xc7) == 0x05) /* lea */
        return relative(after, end);
    return after[-5] == 0xbf ? relative(after, 0) : 0; /* mov to the first argument, without PIE */
}

static uint64_t offset_added_before(const uint8_t code[static MW_LONGEST_CALL])
{
    static const struct {
        uint8_t size, operation, mask, operands;
    } forms[] = {
        {1, 0x8d, 0xf8, 0x78}, /* lea OFFSET(REGISTER), %rdi */
        {4, 0x8d, 0xf8, 0xb8}, /* the same with a long offset */
        {1, 0x83, 0xff, 0xc7}, /* add $OFFSET, %rdi */
        {4, 0x81, 0xff, 0xc7}, /* the same with a long offset */
    };
    for (size_t i = 0; i < mw_countof(forms); i++) {
        const uint8_t *constant = code + MW_LONGEST_CALL - forms[i].size;
        uint32_t offset = 0;
        memcpy(&offset, constant, forms[i].size);
        if ((constant[-3] & 0xfe) == 0x48 && constant[-2] == forms[i].operation &&
            (constant[-1] & forms[i].mask) == forms[i].operands)
            return offset;
    }
    return 0;
}

struct mw_argument mw_argument_before(struct mw_register_guesses *guesses MW_UNUSED,
                                      const uint8_t code[static MW_LONGEST_CALL], uint64_t end)
{
    return (struct mw_argument){address_loaded_before(code, end), offset_added_before(code)};
}

struct mw_destination mw_stub_at(const uint8_t code[static MW_STUB_SIZE], uint64_t start)
{
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    at += code[at] == 0xf2;                                       /* bnd */
    return code[at] == 0xff && code[at + 1] == 0x25
               ? (struct mw_destination){MW_STORED, relative(code + at + 6, start + at + 6)}
               : (struct mw_destination){MW_NOWHERE};
}

uint64_t mw_branch_at(const uint8_t code[static MW_LONGEST_CALL], uint64_t start)
{
    return code[0] == 0x0f && (code[1] & 0xf0) == 0x80 ? relative(code + 6, start + 6) : 0;
}

uint64_t mw_errno_offset_at(const uint8_t code[static MW_STUB_SIZE], uint64_t start)
{
    const size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0; /* endbr64 */
    return memcmp(code + at, "\x48\x8b\x05", 3) == 0 ? relative(code + at + 7, start + at + 7) : 0;
}

const uint8_t *mw_find_signal_return(const uint8_t *code, size_t size)
{
    static const char wide[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    static const char narrow[] = "\xb8\x0f\0\0\0\x0f\x05";
    return memmem(code, size, wide, sizeof wide - 1)
               ?: memmem(code, size, narrow, sizeof narrow - 1);
}

/* libc's have unwind data. */
bool mw_is_bare_signal_return(const uint8_t code[static MW_SIGNAL_RETURN_SIZE] MW_UNUSED)
{
    return false;
}
