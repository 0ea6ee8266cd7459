/* What `memwhy check` has put into a ledger, as evidence. */
#pragma once

#include "sources/recording/image.h"

#define MW_SUPPRESSIONS_FILE "suppressions" /* among the ledgers, so that `pack` has them too */

/* After the domains have been read. */
void mw_read_check(struct mw_image *image);
