/* What `memwhy check` has put into a ledger, as evidence. */
#pragma once

#include "sources/recording/image.h"

/* After the domains have been read. */
void mw_read_check(struct mw_image *image);
