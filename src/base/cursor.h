/* A bounds-checked reader for untrusted, little-endian bytes. A read past the end gives zero and
 * sets `failed` for good, so a parser can check once for each record instead of for each field. */
#pragma once

#include <string.h>

#include "base/compiler.h"

struct mw_cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct mw_cursor mw_cursor_over(const void *bytes, size_t size)
{
    return (struct mw_cursor){bytes, size ? (const uint8_t *)bytes + size : bytes, false};
}

static inline size_t mw_cursor_left(const struct mw_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void mw_cursor_fail(struct mw_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Moves past `size` bytes, and returns a cursor over them. */
static inline struct mw_cursor mw_cursor_take(struct mw_cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > mw_cursor_left(cursor)) {
        mw_cursor_fail(cursor);
        return *cursor;
    }
    struct mw_cursor part = mw_cursor_over(cursor->at, size);
    cursor->at = part.end;
    return part;
}

static inline uint64_t mw_cursor_uint(struct mw_cursor *cursor, size_t size)
{
    struct mw_cursor bytes = mw_cursor_take(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; i < mw_cursor_left(&bytes); i++)
        value |= (uint64_t)bytes.at[i] << 8 * i;
    return value;
}

static inline int64_t mw_cursor_int(struct mw_cursor *cursor, size_t size)
{
    unsigned spare_bits = 64 - 8 * (unsigned)size;
    return (int64_t)(mw_cursor_uint(cursor, size) << spare_bits) >> spare_bits;
}

static inline uint64_t mw_cursor_leb128(struct mw_cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && (byte & 0x40) && shift < 57 ? value | UINT64_MAX << (shift + 7)
                                                            : value;
    }
    mw_cursor_fail(cursor);
    return 0;
}

static inline uint64_t mw_cursor_varint(struct mw_cursor *cursor)
{
    return mw_cursor_leb128(cursor, false);
}

static inline int64_t mw_cursor_signed_varint(struct mw_cursor *cursor)
{
    return (int64_t)mw_cursor_leb128(cursor, true);
}

/* A varint length, and that many bytes. */
static inline struct mw_cursor mw_cursor_block(struct mw_cursor *cursor)
{
    return mw_cursor_take(cursor, mw_cursor_varint(cursor));
}

/* A NUL-terminated string; "" on failure. */
static inline const char *mw_cursor_string(struct mw_cursor *cursor)
{
    size_t left = mw_cursor_left(cursor);
    size_t length = left ? strnlen((const char *)cursor->at, left) : 0;
    struct mw_cursor text = mw_cursor_take(cursor, length + 1);
    return text.failed ? "" : (const char *)text.at;
}
