/* Patterns for the lines of a log. A space matches any run of blanks, or none, since spacing is the
 * first thing that a paste loses.
 *
 *     %n  a decimal number, which may have commas    %w  a word: text without blanks
 *     %x  a hexadecimal number, with or without 0x   %s  any text, as little as will do
 *     %z  a size such as 512B, 1.5KiB or 768 kB      %$  the end of the line
 *     %f  a fraction, as thousandths                 %%  a percent sign
 *
 * Numbers go to `numbers` in their order, and text to `texts`. */
#pragma once

#include <ctype.h>
#include <string.h>

#include "base/compiler.h"

struct mw_slice {
    const char *start;
    size_t length;
};

struct mw_match {
    const char *start;
    const char *end;
    uint64_t numbers[8];
    struct mw_slice texts[4];
};

/* At the start of the text, past any blanks. `ret` may be NULL. */
bool mw_scan(const char *text, const char *pattern, struct mw_match *ret);

/* Anywhere in it, so that a prefix that nobody foresaw does no harm. It does not start in
 * the middle of a word, unless the pattern opens with a space. */
bool mw_seek(const char *text, const char *pattern, struct mw_match *ret);

/* Sets `ret` to the pattern's first number, if it is found. */
bool mw_seek_number(const char *text, const char *pattern, uint64_t *ret);

/* The position of the first in a NULL-terminated list that mw_scan finds, or -1. */
int mw_scan_any(const char *text, const char *const *patterns, struct mw_match *ret);

static inline bool mw_is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

static inline bool mw_is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static inline const char *mw_skip_blanks(const char *text)
{
    while (mw_is_blank(*text))
        text++;
    return text;
}

/* Without the blanks at its ends. */
struct mw_slice mw_slice_between(const char *start, const char *end);

static inline bool mw_slice_is(struct mw_slice slice, const char *text)
{
    return slice.length == strlen(text) &&
           (!slice.length || !memcmp(slice.start, text, slice.length));
}
