#include "base/buffer.h"

#include <assert.h>
#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

void mw_buffer_deinit(struct mw_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct mw_buffer){0};
}

char *mw_buffer_reserve(struct mw_buffer *buffer, size_t size)
{
    if (size > SIZE_MAX / 2)
        mw_out_of_memory();
    if (!buffer->bytes || buffer->size + size >= buffer->capacity)
        buffer->bytes = mw_grow(buffer->bytes, &buffer->capacity, buffer->size + size + 1, 1);
    return buffer->bytes + buffer->size;
}

void mw_buffer_resize(struct mw_buffer *buffer, size_t size)
{
    assert(size == 0 || size < buffer->capacity);
    buffer->size = size;
    if (buffer->bytes)
        buffer->bytes[size] = '\0';
}

void mw_buffer_erase(struct mw_buffer *buffer, size_t start, size_t size)
{
    assert(start + size <= buffer->size);
    if (size)
        memmove(buffer->bytes + start, buffer->bytes + start + size, buffer->size - start - size);
    mw_buffer_resize(buffer, buffer->size - size);
}

void mw_buffer_add(struct mw_buffer *buffer, const void *bytes, size_t size)
{
    char *room = mw_buffer_reserve(buffer, size);
    if (size)
        memcpy(room, bytes, size);
    mw_buffer_resize(buffer, buffer->size + size);
}

void mw_buffer_puts(struct mw_buffer *buffer, const char *text)
{
    mw_buffer_add(buffer, text, strlen(text));
}

void mw_buffer_vprintf(struct mw_buffer *buffer, const char *format, va_list arguments)
{
    char *text;
    int length = vasprintf(&text, format, arguments);
    if (length < 0)
        mw_out_of_memory();
    mw_buffer_add(buffer, text, (size_t)length);
    free(text);
}

void mw_buffer_printf(struct mw_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    mw_buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void mw_buffer_add_uint(struct mw_buffer *buffer, uint64_t value, size_t size)
{
    assert(size <= sizeof value);
    mw_buffer_add(buffer, &(uint64_t){htole64(value)}, size);
}

void mw_buffer_add_varint(struct mw_buffer *buffer, uint64_t value)
{
    char *at = mw_buffer_reserve(buffer, 10);
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    mw_buffer_resize(buffer, (size_t)(at - buffer->bytes));
}

void mw_buffer_add_block(struct mw_buffer *buffer, const void *bytes, size_t size)
{
    mw_buffer_add_varint(buffer, size);
    mw_buffer_add(buffer, bytes, size);
}

void mw_buffer_add_utf8(struct mw_buffer *buffer, const char *text, size_t size)
{
    const char *run = text;
    for (const char *end = text + size; text < end;) {
        if ((signed char)*text > 0) {
            text++;
            continue;
        }
        uint32_t code;
        size_t length = mw_utf8_decode(text, (size_t)(end - text), &code);
        if (length && code) {
            text += length;
            continue;
        }
        mw_buffer_add(buffer, run, (size_t)(text - run));
        mw_buffer_puts(buffer, "\xef\xbf\xbd");
        run = ++text;
    }
    mw_buffer_add(buffer, run, (size_t)(text - run));
}

/* The last two ranges are line separators and controls of text direction. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void mw_buffer_add_printable(struct mw_buffer *buffer, const char *text)
{
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t code;
        size_t length = mw_utf8_decode(text, (size_t)(end - text), &code);
        if (length && !is_control(code)) {
            mw_buffer_add(buffer, text, length);
            text += length;
        } else {
            mw_buffer_printf(buffer, "\\x%02x", (uint8_t)*text++);
        }
    }
}

void mw_buffer_add_shell_word(struct mw_buffer *buffer, const char *word, size_t length)
{
    bool plain = length > 0;
    for (size_t i = 0; i < length; i++)
        plain = plain && !strchr(" \t\n'\"\\$`;&|<>()*?!#~{}[]", word[i]);
    mw_buffer_puts(buffer, plain ? "" : "'");
    for (size_t i = 0; i < length; i++)
        mw_buffer_add(buffer, word[i] == '\'' ? "'\\''" : &word[i], word[i] == '\'' ? 4 : 1);
    mw_buffer_puts(buffer, plain ? "" : "'");
}
