/* Finds a thread's state among the interpreter's thread-local variables. From 3.15 on it is there,
 * and no longer under a pthread key. */
#pragma once

#include "arch/arch.h"
#include "probe/core/linker.h"

/* How far from the thread pointer the thread-locals of the objects up to `last` can lie. 0 if that
 * was loaded later, since its variables are then elsewhere. */
size_t mw_static_thread_locals_size(const struct link_map *last);

MW_INLINE const uintptr_t *mw_thread_local(ptrdiff_t depth)
{
    return (const void *)((const char *)__builtin_thread_pointer() +
                          (MW_LOCALS_ARE_ABOVE ? depth : -depth));
}
