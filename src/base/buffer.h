/* A growing byte string. Zeroed, it is empty. Its bytes are always followed by a NUL. */
#pragma once

#include <stdarg.h>

#include "base/alloc.h"

struct mw_buffer {
    char *bytes;
    size_t size;
    size_t capacity;
};

void mw_buffer_deinit(struct mw_buffer *buffer);

/* Declares one that is freed at the end of its scope. */
#define mw_autobuffer __attribute__((cleanup(mw_buffer_deinit))) struct mw_buffer

static inline const char *mw_buffer_text(const struct mw_buffer *buffer)
{
    return buffer->bytes ?: "";
}

/* Returns room for `size` more bytes. After writing there, call mw_buffer_resize. */
__attribute__((returns_nonnull)) char *mw_buffer_reserve(struct mw_buffer *buffer, size_t size);
void mw_buffer_resize(struct mw_buffer *buffer, size_t size);

void mw_buffer_erase(struct mw_buffer *buffer, size_t start, size_t size);
void mw_buffer_add(struct mw_buffer *buffer, const void *bytes, size_t size);
void mw_buffer_puts(struct mw_buffer *buffer, const char *text);
void mw_buffer_printf(struct mw_buffer *buffer, const char *format, ...) MW_PRINTF(2, 3);
void mw_buffer_vprintf(struct mw_buffer *buffer, const char *format, va_list arguments)
    MW_PRINTF(2, 0);

/* The encodings that base/cursor.h reads. */
void mw_buffer_add_uint(struct mw_buffer *buffer, uint64_t value, size_t size);
void mw_buffer_add_varint(struct mw_buffer *buffer, uint64_t value);
void mw_buffer_add_block(struct mw_buffer *buffer, const void *bytes, size_t size);

/* Replaces each byte that is not valid UTF-8 with U+FFFD. */
void mw_buffer_add_utf8(struct mw_buffer *buffer, const char *text, size_t size);

/* For a terminal: control characters and invalid bytes become \xNN. */
void mw_buffer_add_printable(struct mw_buffer *buffer, const char *text);

/* Adds the word, in quotes if it has characters that are special to a shell. */
void mw_buffer_add_shell_word(struct mw_buffer *buffer, const char *word, size_t length);
