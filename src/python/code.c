#include "python/code.h"

#include "base/utf8.h"

/* Pairs of a step in the bytecode and a step in lines. */
static uint32_t line_in_3_8(struct mw_cursor table, uint32_t line, int64_t position)
{
    while (mw_cursor_left(&table) >= 2 && (position -= (int64_t)mw_cursor_uint(&table, 1)) >= 0)
        line += (uint32_t)mw_cursor_int(&table, 1);
    return line;
}

/* Pairs of a range's length and the step to its line. */
static uint32_t line_in_3_10(struct mw_cursor table, uint32_t line, int64_t position)
{
    enum { NO_LINE = -128 };
    while (mw_cursor_left(&table) >= 2 && position >= 0) {
        position -= (int64_t)mw_cursor_uint(&table, 1);
        const int64_t step = mw_cursor_int(&table, 1);
        line += step == NO_LINE ? 0 : (uint32_t)step;
    }
    return line;
}

static uint32_t signed_varint(struct mw_cursor *table)
{
    uint32_t value = 0;
    for (unsigned shift = 0, group = 64; group & 64 && shift < 32; shift += 6)
        value |= ((group = (unsigned)mw_cursor_uint(table, 1)) & 63) << shift;
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Entries of several forms, each opening with the only byte that has its top bit set. */
static uint32_t line_in_3_11(struct mw_cursor table, uint32_t line, int64_t position)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, NO_LOCATION = 15 };
    while (mw_cursor_left(&table) && position >= 0) {
        const unsigned head = (unsigned)mw_cursor_uint(&table, 1);
        const unsigned form = (head >> 3) - 16;         /* far too large for any other byte */
        position -= (head >> 7) * 2 * ((head & 7) + 1); /* a branch here would mispredict */
        if (form > ONE_LINE && form < NO_LOCATION)
            line += form < NO_COLUMNS ? form - ONE_LINE : signed_varint(&table);
    }
    return line;
}

uint32_t mw_python_line(unsigned minor, struct mw_cursor line_table, uint32_t first_line,
                        int32_t position)
{
    return (minor < 10    ? line_in_3_8
            : minor == 10 ? line_in_3_10
                          : line_in_3_11)(line_table, first_line, position);
}

char *mw_python_to_utf8(struct mw_cursor characters, size_t width, char *out, size_t room)
{
    for (const char *end = out + room - MW_UTF8_LONGEST;
         out < end && width && mw_cursor_left(&characters);)
        out = mw_utf8_encode(out, (uint32_t)mw_cursor_uint(&characters, width) ?: '?');
    *out = '\0';
    return out;
}
