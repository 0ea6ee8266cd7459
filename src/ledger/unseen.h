/* Adds to the list of programs that the probe cannot enter; see MW_UNSEEN_FILE. */
#pragma once

#include "base/program.h"

/* Safe between vfork and exec. A note that cannot be written is dropped. */
/* Returns whether it could. */
bool mw_unseen_add(const char *ledgers, enum mw_program_kind kind, const char *path);
