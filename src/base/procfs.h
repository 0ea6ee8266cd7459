/* Parsers for the text of /proc/PID files. They neither allocate nor read. */
#pragma once

#include "base/compiler.h"

/* From `stat`: when the process started, in clock ticks since boot. With the pid, that tells
 * a process from any later one. Returns 0 for a zombie or for unusable text. */
uint64_t mw_proc_birth(const char *stat);

/* From `status`: a size such as "VmRSS:", in bytes, or 0. */
uint64_t mw_proc_size(const char *status, const char *label);
