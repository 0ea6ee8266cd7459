/* Loads the probe into a running process, and starts and ends its recording. This is the command's
 * side of ledger/attachment.h. See borrow.h about SIGCHLD. */
#pragma once

#include "ledger/attachment.h"
#include "sources/process/borrow.h"

struct mw_attacher {
    struct mw_evidence scratch;
    struct mw_borrower borrower;
    int lock; /* which keeps a second memwhy from attaching */
    const char *probe_path;
    uint64_t dlopen;
    uint64_t attach; /* these two are 0 until the probe is loaded */
    uint64_t attachment_address;
    struct mw_attachment attachment;
};

/* Finds out whether it is safe, and changes nothing in the process. Call mw_attacher_deinit even if
 * it fails. `probe_path` must outlive the attacher. */
MW_MUST_CHECK struct mw_error *mw_attacher_init(struct mw_attacher *attacher,
                                                const struct mw_task *task, const char *probe_path);
void mw_attacher_deinit(struct mw_attacher *attacher);

/* Lets the process write to the folder, which is memwhy's own, and then starts the recording. */
MW_MUST_CHECK struct mw_error *mw_attach(struct mw_attacher *attacher, const char *ledgers);

/* False once the process has ended, or has become another program. */
bool mw_is_still_attached(struct mw_attacher *attacher);

bool mw_was_replaced(struct mw_attacher *attacher);

/* The recording always ends. An error says why the probe still has its memory. */
MW_MUST_CHECK struct mw_error *mw_detach(struct mw_attacher *attacher);
