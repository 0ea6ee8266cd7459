/* Whether a seccomp filter may kill a process for a system call that loading and running the probe
 * would make. */
#pragma once

#include <linux/filter.h>

#include "sources/process/task.h"

/* NULL if it may not. Otherwise it says why, as in "its seccomp filter may kill it". */
const char *mw_seccomp_objection(uint32_t pid);

/* Whether some arguments would make the filter do more than allow the call or fail it. */
bool mw_filter_may_kill(const struct sock_filter *filter, size_t length, uint32_t number);
