/* Starts the probe, and lets hooks into it.
 *
 * A hook can run before any constructor, so the first hook to run starts the recording. A forked
 * child starts its own in the same way; one that goes straight to exec pays nothing. */
#pragma once

#include "probe/probe.h"

/* Of the constructor that starts the probe. Those with a higher number run after it. */
#define MW_START_PRIORITY 101

/* Finds the real functions, once, without starting a recording. Returns the paths that a new
 * program needs in order to be recorded, or NULL if this one runs without memwhy. */
const struct mw_carrier *mw_probe_init(void);

/* Starts a recording, while no other thread is inside the probe. If it fails, the probe is stopped.
 */
void mw_start_image(bool is_attached);

/* Each is called once. They register handlers with libc. */
void mw_watch_for_forks(void);
void mw_watch_for_exit(void);

/* The slow path of mw_hook_enter, for a thread's first call in an image. */
bool mw_hook_admit(void);

/* Whether to record this call. If so, the hook is now MW_IN_PROBE, until mw_hook_leave.
 * Either way the real functions are known afterwards. */
MW_INLINE bool mw_hook_enter(void)
{
    if (mw_unlikely(mw_local.mode != MW_IN_PROGRAM))
        return false;
    /* A thread that has this number has acquired it already. */
    if (mw_unlikely(mw_local.image != mw_peek(mw_gate.image)) && !mw_hook_admit())
        return false;
    mw_local.mode = MW_IN_PROBE;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

/* Like mw_hook_enter, for what an allocator may do inside its own call: mapping memory, or handing
 * out a pool's blocks. If it gives true, hand *outer_ret to mw_hook_switch afterwards. */
MW_INLINE bool mw_hook_enter_nested(enum mw_mode *outer_ret)
{
    *outer_ret = mw_local.mode;
    if (*outer_ret == MW_IN_PROBE)
        return false;
    mw_local.mode = MW_IN_PROGRAM;
    if (mw_hook_enter())
        return true;
    mw_hook_switch(*outer_ret);
    return false;
}

/* Like mw_hook_enter, but never starts a recording: a child on its way to exec needs none. */
MW_INLINE bool mw_hook_enter_if_recording(void)
{
    return mw_peek(mw_gate.image) && mw_hook_enter();
}

struct mw_masked_entry {
    enum mw_mode outer;
    bool is_masked;
    uint64_t mask;
};

/* Like mw_hook_enter_nested, but signals wait until mw_hook_leave_masked. A handler may jump out of
 * a plain system call such as mmap, so it must not find the probe at work there. */
bool mw_hook_enter_masked(struct mw_masked_entry *ret);
void mw_hook_leave_masked(const struct mw_masked_entry *entry);
