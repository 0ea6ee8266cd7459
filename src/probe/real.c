#include "probe/real.h"

#include "probe/hooks/cxx.h"
#include "probe/linker.h"

struct mw_real mw_real;

void mw_real_resolve(void)
{
#define RESOLVE(name) mw_real.name = mw_linker_next(#name);
    MW_REAL_FUNCTIONS(RESOLVE)
#undef RESOLVE
    mw_real.program_defines_malloc = mw_linker_defined_in(mw_linker_first(), "malloc");
    const struct link_map *libc = mw_linker_provider(mw_linker_first(), "gnu_get_libc_version");
    mw_real.is_libc_malloc = libc && !mw_real.program_defines_malloc &&
                             mw_linker_defined_in(libc, "malloc") == (void *)mw_real.malloc;
    mw_cxx_resolve();

    struct mw_object loader;
    if (mw_linker_search(_r_debug.r_ldbase, &loader)) {
        mw_real.loader_start = loader.start;
        mw_real.loader_size = loader.end - loader.start;
    }
}
