/* Opens a running program's files ahead of time, on a spare processor. Unpacking libc's debug
 * information alone takes longer than recording a short program does. */
#pragma once

#include "symbols/symbolizer.h"

struct mw_warmup;

/* The symbolizer is the warm-up's until that is destroyed. NULL if no thread can be started. */
struct mw_warmup *mw_warmup_create(const char *folder, struct mw_symbolizer *symbolizer);
void mw_warmup_destroy(struct mw_warmup *warmup); /* NULL is fine */
