/* What a thread waits for in a system call, and what a stop does to the call. */
#pragma once

#include "arch/tracee.h"
#include "model/threads.h"

struct mw_syscall_kind {
    enum mw_wait wait;
    bool takes_descriptor;
    enum {
        MW_STOP_VISIBLE, /* the program may notice, e.g. as a short write */
        MW_STOP_HIDDEN,  /* the kernel restarts the call */
        MW_STOP_EINTR,   /* the call fails with EINTR, but can be restarted */
    } if_stopped;
    enum { MW_NO_SET, MW_POLL_SET, MW_SELECT_SET, MW_EPOLL_SET } set; /* of descriptors */
    uint8_t timeout_argument;                                         /* 0 without a set */
    bool has_milliseconds; /* and not a pointer, in that argument */
};

struct mw_syscall_kind mw_syscall_kind(const struct mw_syscall *call);

/* Whether it is `pause`, which some processors have only as a poll of nothing. */
bool mw_is_pause(const struct mw_syscall *call);

/* The call in which the thread was blocked, or MW_NO_SYSCALL. */
struct mw_syscall mw_blocking_call(const struct mw_stop *stop);

/* Whether the thread is leaving a write that has not taken all its bytes. */
bool mw_was_cut_short(const struct mw_stop *stop);
