/* One running process while it is being looked at. */
#pragma once

#include "sources/process/blocker.h"
#include "sources/process/process.h"

struct mw_live_thread {
    struct mw_task task; /* as of the last look */
    struct mw_capture capture;
    struct mw_blocker blocker;
    struct mw_ownership owner;
    enum mw_motion motion;
    bool was_paused;    /* since the last look */
    bool is_confirmed;  /* a later look has found it in its wait */
    bool slept_through; /* it has slept from one look to the next */
    bool is_awake;      /* at the latest look, though it has a lock to wait for */
    bool owner_slept;   /* seen in its wait, and the owner has slept from before then until now */
    bool has_ended;
};

struct mw_live {
    struct mw_target target;  /* first, so that its reader can find the rest */
    int memory;               /* -1 if it may not be read */
    struct mw_task task;      /* of a thread that has not ended */
    char *folder;             /* in /proc */
    const char *first_folder; /* $PWD at its start */
    uint64_t io_bytes;        /* at the start */
    struct mw_python python;
    MW_VEC(struct mw_live_thread) threads; /* in the order of the evidence's */
    struct mw_hash thread_index;           /* by their own ids */
    struct mw_threads *seen;               /* in the evidence */
    mw_tasks newcomers; /* a second listing, made if an owner is not in `threads` */
};

/* Takes each thread's stack and what it is blocked on. */
void mw_live_capture(struct mw_live *live, const struct mw_inspection *inspection);

/* Sees what has changed since. Returns whether a cycle of waits is beyond doubt by now. */
bool mw_live_look_again(struct mw_live *live);

/* Puts what the looks have shown into the evidence. */
void mw_live_conclude(struct mw_live *live);
