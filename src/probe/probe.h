/* The probe's life in one process image, and the gate that every hook passes.
 *
 * There is no start-up order to rely on: the first hook to run starts the recording. A forked
 * child starts its own in the same way, so one that goes straight to exec pays nothing. */
#pragma once

#include "ledger/environment.h"
#include "ledger/layout.h"
#include "probe/arch.h"
#include "probe/check/check.h"

#define MW_EXPORT __attribute__((visibility("default")))

enum mw_phase {
    MW_IN_PROGRAM,
    MW_IN_ALLOCATOR, /* its heap calls are its own business, but its mappings are recorded */
    MW_IN_PROBE,     /* only a signal handler gets to a hook from here, and goes unrecorded */
};

/* All the thread-local data. It is small because it comes out of every thread's stack. */
struct mw_local {
    uint32_t image; /* the one that the fields below belong to */
    uint8_t phase;
    bool exiting;
    uint16_t shared_calls; /* counted under the domain's lock, for want of a tally */
    uint32_t calls_to_mark;
    uint64_t bytes_to_sample; /* 0 until it is drawn */
    struct mw_walker *walker;
    struct mw_tally *tally;
};

extern __thread struct mw_local mw_local __attribute__((tls_model("initial-exec")));

/* The kernel zeroes this page in a forked child, however the child was made. */
struct mw_gate {
    _Alignas(MW_PAGE) uint32_t image; /* a number that no parent had; 0 unless recording */
    uint32_t start_lock;
    bool stopped;
    int pid; /* set in the child if fork ran its handlers */
};

extern struct mw_gate mw_gate;

bool mw_hook_admit(void);

/* Whether to record this call. If so, the hook is now MW_IN_PROBE, until mw_hook_leave.
 * Either way the real functions are known afterwards. */
MW_INLINE bool mw_hook_enter(void)
{
    if (mw_unlikely(mw_local.phase != MW_IN_PROGRAM))
        return false;
    if (mw_unlikely(mw_local.image != mw_peek(mw_gate.image)) && !mw_hook_admit())
        return false;
    mw_local.phase = MW_IN_PROBE;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

MW_INLINE void mw_hook_switch(enum mw_phase phase)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    mw_local.phase = phase;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (phase == MW_IN_PROGRAM)
        mw_check_left_hook();
}

MW_INLINE void mw_hook_leave(void)
{
    mw_hook_switch(MW_IN_PROGRAM);
}

/* Like mw_hook_enter, for what an allocator may do inside its own call: mapping memory, or handing
 * out a pool's blocks. If it gives true, hand *outer_ret to mw_hook_switch afterwards. */
MW_INLINE bool mw_hook_enter_nested(enum mw_phase *outer_ret)
{
    *outer_ret = mw_local.phase;
    if (*outer_ret == MW_IN_PROBE)
        return false;
    mw_local.phase = MW_IN_PROGRAM;
    if (mw_hook_enter())
        return true;
    mw_hook_switch(*outer_ret);
    return false;
}

/* Ends the recording of this image for good. The ledger keeps what it has, and the reason. */
void mw_probe_stop(enum mw_trouble reason);

/* Only its parent learns how a process has ended, and that need not be memwhy. */
void mw_probe_note_exit(int status);

static inline bool mw_probe_stopped(void)
{
    return mw_peek(mw_gate.stopped);
}

/* What a new program needs in order to be recorded, or NULL if this one runs without memwhy.
 * It does not start a recording. */
const struct mw_carrier *mw_probe_carrier(void);

/* By one of the files that layout.h names. */
bool mw_probe_has_option(const char *file);
/* Its text, which is empty if there is no such file. */
void mw_probe_read_option(const char *file, char *text, size_t size);
