/* The probe's side of ledger/attachment.h. */
#pragma once

#include "ledger/attachment.h"
#include "probe/probe.h"

MW_EXPORT extern struct mw_attachment memwhy_attachment;
MW_EXPORT void memwhy_attach(const char *ledgers);

/* Undoes the redirection and frees the tables. No other thread may be using them, and the loader
 * must be locked. */
void mw_leave(void);
