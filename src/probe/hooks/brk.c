/* Memory that the program takes by moving the break itself. An allocator's calls come from inside
 * another hook, and are left out. */
#include <unistd.h>

#include "probe/check/heap.h"
#include "probe/core/hook_table.h"
#include "probe/heap/mappings.h"
#include "probe/start.h"

MW_HOOK(brk);
MW_HOOK(sbrk);

MW_INLINE void record_move(uintptr_t from, uintptr_t to, struct mw_origin origin)
{
    if (MW_IS_CHECKING && to > from)
        mw_check_break_raised(mw_origin_pc(origin));
    struct mw_masked_entry entry;
    if (from == to || mw_local.mode != MW_IN_PROGRAM || !mw_hook_enter_masked(&entry))
        return;
    if (to > from)
        mw_mappings_add(from, to - from, MW_MAPPING_BREAK, origin);
    else
        mw_mappings_remove(to, from - to, UINT64_MAX);
    mw_hook_leave_masked(&entry);
}

MW_EXPORT void *sbrk(intptr_t change)
{
    mw_probe_init();
    void *old = real_sbrk(change);
    if (old != (void *)-1)
        record_move((uintptr_t)old, (uintptr_t)old + (uintptr_t)change, MW_ORIGIN);
    return old;
}

MW_EXPORT int brk(void *end)
{
    mw_probe_init();
    const void *old = real_sbrk(0);
    const int result = real_brk(end);
    if (result == 0)
        record_move((uintptr_t)old, (uintptr_t)real_sbrk(0), MW_ORIGIN);
    return result;
}
