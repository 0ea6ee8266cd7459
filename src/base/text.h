/* Comparing and matching strings. */
#pragma once

#include <string.h>

#include "base/compiler.h"

static inline bool mw_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static inline bool mw_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool mw_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline const char *mw_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

#define MW_PATTERNS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Whether `text`, which may be NULL, matches one of a NULL-terminated list of shell patterns. */
bool mw_matches_any(const char *text, const char *const *patterns);

/* For code that cannot call printf. Writes no NUL, and returns the end of the digits. */
static inline char *mw_append_decimal(char *text, uint64_t value)
{
    if (value >= 10)
        text = mw_append_decimal(text, value / 10);
    *text = (char)('0' + value % 10);
    return text + 1;
}
