#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void mw_out_of_memory(void)
{
    fputs("memwhy: out of memory\n", stderr);
    _exit(2);
}

void *mw_must_have(void *allocated)
{
    if (!allocated)
        mw_out_of_memory();
    return allocated;
}

void *mw_zalloc(size_t count, size_t size)
{
    return mw_must_have(calloc(count ?: 1, size));
}

char *mw_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        mw_out_of_memory();
    va_end(arguments);
    return text;
}

void *mw_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = mw_max(needed, mw_max(*capacity * 2, 8));
    return mw_must_have(reallocarray(items, *capacity, item_size));
}
