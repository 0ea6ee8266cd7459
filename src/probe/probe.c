#include "probe/probe.h"

#include <sys/mman.h>

#include "probe/core/filter.h"
#include "probe/core/sys.h"

__thread struct mw_local mw_local = {.image = UINT32_MAX}; /* matches no image */
struct mw_gate mw_gate;
struct mw_ledger_header *mw_header;
MW_PER_IMAGE int mw_deferred_signal;

void mw_note_trouble(enum mw_trouble trouble)
{
    if (mw_header)
        __atomic_fetch_or(&mw_header->troubles, trouble, __ATOMIC_RELAXED);
}

void mw_note_lost_child(struct mw_ledger_header *header, int pid)
{
    if (!header)
        return;
    mw_poke(header->lost_child, pid);
    __atomic_fetch_add(&header->lost_children, 1, __ATOMIC_RELAXED);
    __atomic_fetch_or(&header->troubles, MW_TROUBLE_LOST_CHILD, __ATOMIC_RELAXED);
}

void mw_probe_stop(enum mw_trouble reason)
{
    mw_poke(mw_gate.stopped, true);
    mw_publish(mw_gate.image, 0);
    const bool may_map =
        mw_filter_allows(SYS_mmap, (const long[]){0, MW_SMALLEST_PAGE, PROT_READ | PROT_WRITE,
                                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0});
    mw_note_trouble(reason == MW_TROUBLE_NO_MEMORY && !may_map ? MW_TROUBLE_SANDBOX : reason);
}

bool mw_ledger_is_own(void)
{
    return mw_acquire(mw_gate.image) && mw_header->pid == mw_syscall(getpid);
}

void mw_raise_deferred(void)
{
    const int number = __atomic_exchange_n(&mw_deferred_signal, 0, __ATOMIC_RELAXED);
    if (number)
        mw_syscall(kill, mw_syscall(getpid), number);
}
