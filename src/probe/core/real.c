#include "probe/core/real.h"

#include "base/text.h"

struct mw_real mw_real;

/* Whether an operator comes from neither the C++ runtime nor the allocator. */
static bool is_replaced(const char *name)
{
    if (mw_linker_defined_in(mw_linker_first(), name))
        return true;
    const struct link_map *object = mw_linker_provider(mw_linker_after_probe(), name);
    return object && !mw_linker_defined_in(object, "malloc") &&
           !mw_linker_defined_in(object, "_ZSt15get_new_handlerv");
}

void mw_real_resolve(void)
{
    for (const struct mw_hook *row = __start_mw_hooks; row != __stop_mw_hooks; row++)
        if (row->real)
            *row->real = mw_linker_next(row->name);
    mw_real.program_defines_malloc = mw_linker_defined_in(mw_linker_first(), "malloc");
    const struct link_map *libc = mw_linker_provider(mw_linker_first(), "gnu_get_libc_version");
    mw_real.is_libc_malloc = libc && !mw_real.program_defines_malloc &&
                             mw_linker_defined_in(libc, "malloc") == (void *)mw_real.malloc;
    mw_real.has_plain_operators = !mw_real.program_defines_malloc;
    for (const struct mw_hook *row = __start_mw_hooks; row != __stop_mw_hooks; row++)
        if ((mw_starts_with(row->name, "_Zn") || mw_starts_with(row->name, "_Zd")) &&
            is_replaced(row->name))
            mw_real.has_plain_operators = false;

    struct mw_object loader;
    if (mw_linker_search(_r_debug.r_ldbase, &loader)) {
        mw_real.loader_start = loader.start;
        mw_real.loader_size = loader.end - loader.start;
    }
}
