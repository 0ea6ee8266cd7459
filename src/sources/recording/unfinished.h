/* Reads a recording that is still a folder of ledgers: running, killed or about to be packed. */
#pragma once

#include "model/evidence.h"
#include "sources/recording/stub.h"
#include "symbols/symbolizer.h"

/* Adds its processes to the evidence, the main one first. `path` is the stub's. */
MW_MUST_CHECK struct mw_error *mw_unfinished_read(const char *path, const struct mw_stub *stub,
                                                  struct mw_symbolizer *symbolizer,
                                                  struct mw_evidence *evidence);
