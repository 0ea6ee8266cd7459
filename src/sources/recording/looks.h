/* The looks at a running process are kept beside its ledger, in the format of a finished recording.
 * So the last one outlives any kill. */
#pragma once

#include "sources/recording/image.h"

/* `looks` has one process, with only looks. Its times are those of the ledger's clock, and
 * its keepers have sites instead of stacks. */
void mw_looks_save(const struct mw_evidence *looks, const char *ledger_path);

void mw_read_looks(struct mw_image *image, const char *ledger_path);
