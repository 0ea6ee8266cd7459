#include "base/error.h"

#include <stdio.h>
#include <string.h>

#include "base/buffer.h"

struct mw_error *mw_error_os(int number, const char *format, ...)
{
    struct mw_buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    mw_buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    if (number)
        mw_buffer_printf(&message, ": %s", strerror(number));
    struct mw_error *error = mw_zalloc(1, sizeof *error);
    error->message = message.bytes;
    return error;
}

void mw_error_destroy(struct mw_error *error)
{
    if (error)
        free(error->message);
    free(error);
}

void mw_error_report(struct mw_error *error)
{
    mw_autobuffer line = {0};
    mw_buffer_add_printable(&line, error->message);
    fprintf(stderr, "memwhy: %s\n", mw_buffer_text(&line));
    mw_error_destroy(error);
}
