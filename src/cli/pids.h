/* The operands of the commands that ask a running process. */
#pragma once

#include "cli/options.h"
#include "sources/process/task.h"

/* Gives none with --core. */
MW_MUST_CHECK struct mw_error *mw_choose_pids(const struct mw_options *options, mw_ids *ret);
