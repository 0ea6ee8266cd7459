/* Borrows one thread of a running process to call a function. The others go on, since one of them
 * may hold a lock that the call needs.
 *
 * The call returns as a signal handler does. So if memwhy is killed at any step, the thread still
 * gets all of its registers back. The caller blocks SIGCHLD in all its threads, so that a stop can
 * be waited for. */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "sources/process/modules.h"
#include "sources/process/task.h"

struct mw_borrower {
    struct mw_target target; /* must be first: read_memory casts it back */
    struct mw_task task;
    uint64_t signal_return;
    uint64_t errno_offset_address; /* these two are 0 if they are not known */
    uint64_t dlerror_distance;     /* from errno, among a thread's variables */
    uint64_t list_lock;            /* the address of the loader's; 0 if it is not known */
    sigset_t cancelling;           /* blocked signals for which the search for a thread ends */
    char *dlerror;                 /* what the last call left for dlerror(), or NULL */
};

void mw_borrower_init(struct mw_borrower *borrower, const struct mw_task *task,
                      struct mw_evidence *scratch, struct mw_symbolizer *symbolizer);
void mw_borrower_deinit(struct mw_borrower *borrower);

/* Reads the mappings again. */
void mw_borrower_refresh(struct mw_borrower *borrower);

/* The first module whose file has one of these names, or NULL. */
const struct mw_module *mw_borrower_module(struct mw_borrower *borrower,
                                           const char *const *patterns);

/* Does all that needs no thread. Returns false if that libc lacks what it takes. */
MW_MUST_CHECK bool mw_borrower_prepare(struct mw_borrower *borrower, const struct mw_module *libc);

/* Calls function(text, number), and returns once that has. `text` may be NULL. */
MW_MUST_CHECK struct mw_error *mw_borrow_for_call(struct mw_borrower *borrower, uint64_t function,
                                                  const char *text, uint64_t number,
                                                  uint64_t patience);
