/* Parses a command's arguments. It uses getopt's global state, so call it once in a process. */
#pragma once

#include "cli/options.h"

/* argv[0] is the command's name. The options point into argv. Deinit them even after an error. */
MW_MUST_CHECK struct mw_error *mw_options_init(struct mw_options *options, enum mw_command_id id,
                                               int argc, char *const *argv);
void mw_options_deinit(struct mw_options *options);
