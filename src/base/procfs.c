#include "base/procfs.h"

#include <string.h>

enum { STATE_FIELD = 3, THREADS_FIELD = 20, START_TIME_FIELD = 22 };

static uint64_t parse_decimal(const char *text)
{
    uint64_t value = 0;
    for (text += strspn(text, " \t"); *text >= '0' && *text <= '9'; text++)
        value = value * 10 + (uint64_t)(*text - '0');
    return value;
}

static const char *stat_field(const char *stat, int number)
{
    /* The second field is the name, which may itself hold spaces and brackets. */
    const char *at = strrchr(stat, ')');
    for (int field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

uint64_t mw_proc_birth(const char *stat)
{
    /* A process whose main thread has exited shows as a zombie, though other threads still run. */
    if (*stat_field(stat, STATE_FIELD) == 'Z' && parse_decimal(stat_field(stat, THREADS_FIELD)) < 2)
        return 0;
    return parse_decimal(stat_field(stat, START_TIME_FIELD));
}

uint64_t mw_proc_field(const char *stat, int number)
{
    return parse_decimal(stat_field(stat, number));
}

uint64_t mw_auxiliary_value(struct mw_cursor auxv, uint64_t type)
{
    while (mw_cursor_left(&auxv) && mw_cursor_uint(&auxv, 8) != type)
        mw_cursor_take(&auxv, 8);
    return mw_cursor_uint(&auxv, 8);
}

uint64_t mw_proc_number(const char *status, const char *label)
{
    const char *at = strstr(status, label);
    return at ? parse_decimal(at + strlen(label)) : 0;
}

uint64_t mw_proc_size(const char *status, const char *label)
{
    return mw_proc_number(status, label) * MW_KIB;
}
