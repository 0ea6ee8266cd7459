/* Whether a stopped thread can be made to call dlopen where it is. */
#pragma once

#include "arch/tracee.h"
#include "sources/process/modules.h"
#include "sources/process/unwind.h"

/* The pages that lie below a thread's stack pointer must have this much room. */
enum { MW_BORROWED_STACK = 48 << 10 };

/* It can if it holds none of libc's, the loader's or the allocator's own locks: it runs the
 * program's code, or waits in a call that takes none. What cannot be told counts as unsafe. */
bool mw_is_at_safe_point(struct mw_target *target, const struct mw_stop *stop);

bool mw_is_loader(const struct mw_module *module);
