/* Errors, and the small jobs that all parts share. */
#include <errno.h>
#include <stdarg.h>
#include <string.h>

#include "pool/internal.h"

static __thread char message[384];

const char *memwhy_pool_error(void)
{
    return message;
}

void *mw_pool_fail(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    errno = code;
    return NULL;
}

void *mw_pool_fail_bookkeeping(void)
{
    return mw_pool_fail(ENOMEM, "there is no host memory for the pool's bookkeeping");
}

void mw_copy_printable(char *to, const char *text, size_t size)
{
    size_t length = strnlen(text, size - 1);
    while (length && (text[length] & 0xc0) == 0x80) /* do not cut a UTF-8 character */
        length--;
    memcpy(to, text, length);
    to[length] = '\0';
    for (; *to; to++)
        if ((unsigned char)*to < ' ' || *to == 0x7f)
            *to = '?';
}
