/* How an attached probe leaves the process, once memwhy has allowed it. */
#pragma once

#include "ledger/attachment.h"
#include "probe/probe.h"

MW_EXPORT extern struct mw_attachment memwhy_attachment;

/* Undoes the redirection and frees the tables. No other thread may be using them, and the loader
 * must be locked. */
void mw_leave(void);
