/* What kind of file a command is, and so whether a library can be preloaded into it.
 * Nothing here allocates, so it is safe between vfork and exec. */
#pragma once

#include <limits.h>

#include "base/compiler.h"

enum mw_program_kind {
    MW_PROGRAM_ORDINARY, /* also whatever cannot be read or understood */
    MW_PROGRAM_STATIC,
    MW_PROGRAM_PRIVILEGED, /* setuid, setgid or file capabilities */
    MW_PROGRAM_FOREIGN,    /* another word size, processor or C library */
};

/* For a script, the kind of its interpreter. */
enum mw_program_kind mw_program_inspect(const char *path);

/* Searches PATH as execvp does. Returns 0, or the errno that exec would fail with. */
int mw_program_find(const char *name, char ret[static PATH_MAX]);
