#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

#define NUMBER(...)                                                                                \
    ({                                                                                             \
        struct mw_number number;                                                                   \
        snprintf(number.text, sizeof number.text, __VA_ARGS__);                                    \
        number;                                                                                    \
    })

struct mw_number mw_bytes_number(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < MW_KIB)
        return NUMBER("%" PRIu64 " B", bytes);
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= (unit ? 1023.995 : 1023.95); unit++)
        value /= 1024;
    return NUMBER("%.*f %s", unit ? 2 : 1, value, units[unit]);
}

struct mw_number mw_count_number(uint64_t count)
{
    if (count < 1000)
        return NUMBER("%" PRIu64, count);
    return NUMBER("%.24s,%03" PRIu64, mw_count(count / 1000), count % 1000);
}

struct mw_number mw_exact_number(uint64_t bytes)
{
    return bytes < MW_MIB ? NUMBER("%.12s byte%s", mw_count(bytes), mw_plural(bytes))
                          : mw_bytes_number(bytes);
}

struct mw_number mw_time_number(uint64_t nanoseconds)
{
    double milliseconds = (double)nanoseconds / (double)MW_MILLISECOND;
    uint64_t seconds = nanoseconds / MW_SECOND;
    if (milliseconds < 999.5)
        return NUMBER("%.*f ms", milliseconds < 9.95, milliseconds);
    if (seconds < 100)
        return NUMBER("%.2f s", milliseconds / 1000);
    if (seconds < 3600)
        return NUMBER("%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
    return NUMBER("%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}
