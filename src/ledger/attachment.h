/* What a probe that is loaded into a running process shares with `memwhy attach`.
 *
 * memwhy has a thread of the process call dlopen, and then MW_ATTACH_SYMBOL with the folder of the
 * ledgers. To end the recording it writes to the probe's memory, and waits until no thread is
 * inside the probe. Then the probe leaves: by itself at a later allocation call, or when the same
 * function is called with NULL. The library is never unloaded, since the program may have copied
 * the address of a hook. */
#pragma once

#include "base/compiler.h"

#define MW_ATTACH_SYMBOL "memwhy_attach"
#define MW_ATTACHMENT_SYMBOL "memwhy_attachment"

struct mw_attachment {
    uint32_t version; /* MW_LEDGER_VERSION, once the rest is filled in */
    uint16_t is_preloaded;
    uint16_t may_leave;       /* set by memwhy, and cleared once the probe has left */
    uint64_t stopped_address; /* write 1 to this byte, and then 0 to the 32 bits at the next */
    uint64_t image_address;
    int64_t mode_offset; /* from the thread pointer to a byte that is 0 outside the hooks */
};
