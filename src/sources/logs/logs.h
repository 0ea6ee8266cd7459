/* Reads other tools' logs. Each event in a log becomes one process of the evidence. */
#pragma once

#include "base/error.h"
#include "model/evidence.h"

/* Reads to the end. `name` is for messages. It is an error if nothing is recognised. */
MW_MUST_CHECK struct mw_error *mw_log_read(const char *name, int fd, struct mw_evidence *evidence);
