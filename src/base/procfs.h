/* Parsers for the text of /proc/PID files. They neither allocate nor read. */
#pragma once

#include "base/cursor.h"

/* From `stat`: the start time, in clock ticks since boot. With the pid, it identifies a process
 * even after the pid is reused. Returns 0 for a zombie or for unusable text. */
uint64_t mw_proc_birth(const char *stat);

enum {
    MW_STAT_PARENT = 4,
    MW_STAT_FLAGS = 9,
    MW_STAT_FAULTS = 10,
    MW_STAT_TIMES = 14,
    MW_STAT_HEAP_START = 47
};

/* Bits of MW_STAT_FLAGS. */
enum { MW_EXITING = 0x4, MW_FORKED_WITHOUT_EXEC = 0x40, MW_KERNEL_THREAD = 0x200000 };

/* From `stat`: a field by its number in proc(5), or 0. */
uint64_t mw_proc_field(const char *stat, int number);

/* From `auxv`: a value such as AT_ENTRY's, or 0. */
uint64_t mw_auxiliary_value(struct mw_cursor auxv, uint64_t type);

/* From `status` and its like: the number after a label, or 0. */
uint64_t mw_proc_number(const char *status, const char *label);

/* From `status`: a size such as "VmRSS:", in bytes, or 0. */
uint64_t mw_proc_size(const char *status, const char *label);
