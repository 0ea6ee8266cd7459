/* UTF-8, independent of the locale and without allocation, so that the probe can use it. */
#pragma once

#include "base/compiler.h"

enum { MW_UTF8_LONGEST = 4 };

static inline bool mw_utf8_continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Decodes the first character and returns its length, or 0 if it is invalid. `size` is not 0. */
static inline size_t mw_utf8_decode(const char *text, size_t size, uint32_t *ret)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)text[0];
    *ret = first;
    if (first < 0x80)
        return 1;
    const size_t length = (size_t)__builtin_clz(~((uint32_t)first << 24)); /* its leading ones */
    if (length < 2 || length > MW_UTF8_LONGEST || length > size)
        return 0;
    uint32_t code = first & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!mw_utf8_continues(text[i]))
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    *ret = code;
    return code < smallest[length] || code > 0x10ffff || (code & ~0x7ffU) == 0xd800 ? 0 : length;
}

/* Returns the end of what it has written. */
static inline char *mw_utf8_encode(char *out, uint32_t code)
{
    unsigned following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(following ? 0xff80U >> following | code >> 6 * following : code);
    while (following--)
        *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    return out;
}

/* The number of characters, as an estimate of the width on a terminal. */
static inline size_t mw_utf8_width(const char *text, size_t size)
{
    size_t width = 0;
    for (size_t i = 0; i < size; i++)
        width += !mw_utf8_continues(text[i]);
    return width;
}
