/* The state that all parts of the probe share. An image is one process between one fork or exec and
 * the next; each has its own ledger. A thread's mode says whose code it is running, so that a hook
 * can tell a nested call from the program's own. */
#pragma once

#include "arch/arch.h"
#include "ledger/layout.h"

#define MW_EXPORT __attribute__((visibility("default")))

/* `memwhy check` has its own build of the probe, so that `memwhy run` pays nothing for it. */
#ifdef MW_CHECKING
#define MW_IS_CHECKING true
#else
#define MW_IS_CHECKING false
#endif

/* Marks a variable that is zeroed when an image starts. After a fork, the parent's tables may be
 * half written and their locks held, so the child abandons them. */
#define MW_PER_IMAGE __attribute__((used, section("mw_per_image")))

enum mw_mode {
    MW_IN_PROGRAM,
    MW_IN_ALLOCATOR, /* its heap calls are not recorded, but its mappings are */
    MW_IN_PROBE,     /* only a signal handler gets to a hook from here, and goes unrecorded */
};

/* All the thread-local data. It is small because it comes out of every thread's stack. */
struct mw_local {
    uint32_t image; /* the one that the fields below belong to */
    uint8_t mode;
    bool exiting : 1;
    bool is_in_library : 1; /* in an allocator of heap/library_heaps.h, whatever the mode */
    uint16_t shared_calls;  /* heap calls made without a tally */
    uint32_t calls_to_mark;
    uint32_t phase; /* see core/phases.h for these two */
    uint32_t phase_version;
    uint64_t bytes_to_sample; /* 0 until it is drawn */
    struct mw_walker *walker;
    struct mw_tally *tally;
    struct mw_tally *library_tally; /* for the first heap of a library that it uses much */
};

extern __thread struct mw_local mw_local __attribute__((tls_model("initial-exec")));

/* Every hook checks this page. The kernel zeroes it in a child, however that was forked. */
struct mw_gate {
    _Alignas(MW_LARGEST_PAGE) uint32_t image; /* a number that no parent had; 0 unless recording */
    uint32_t start_lock;
    bool stopped;
    int pid; /* set in the child if fork ran its handlers */
};

extern struct mw_gate mw_gate;
extern struct mw_ledger_header *mw_header; /* NULL while there is no ledger */

/* Under `check`, a fatal signal that arrives inside a hook is raised again when a hook ends. */
extern int mw_deferred_signal;
void mw_raise_deferred(void);

/* Under `check`, a thread that was asked to stop inside a hook does so when the hook ends. */
extern __thread bool mw_owes_stop __attribute__((tls_model("initial-exec")));
void mw_stop_as_owed(void);

MW_INLINE void mw_hook_switch(enum mw_mode mode)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    mw_local.mode = mode;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (MW_IS_CHECKING && mode == MW_IN_PROGRAM && mw_unlikely(mw_peek(mw_deferred_signal)))
        mw_raise_deferred();
    if (MW_IS_CHECKING && mode == MW_IN_PROGRAM && mw_unlikely(mw_owes_stop))
        mw_stop_as_owed();
}

MW_INLINE void mw_hook_leave(void)
{
    mw_hook_switch(MW_IN_PROGRAM);
}

/* Ends the recording of this image for good. The ledger keeps what it has, and the reason. */
void mw_probe_stop(enum mw_trouble reason);

static inline bool mw_probe_stopped(void)
{
    return mw_peek(mw_gate.stopped);
}

void mw_note_trouble(enum mw_trouble trouble);

/* `header` is that of the process or of its parent, and may be NULL. */
void mw_note_lost_child(struct mw_ledger_header *header, int pid);

/* Whether this process is being recorded. A vfork child is not: it sees its parent's ledger. */
bool mw_ledger_is_own(void);
