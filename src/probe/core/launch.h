/* How the program was started, and the options that memwhy passed to the probe. These are copies,
 * since programs overwrite argv and environ. A forked child inherits them. */
#pragma once

#include <limits.h>

#include "ledger/layout.h"

extern struct mw_launch {
    struct mw_carrier carrier; /* `probe` is NULL if the program runs without memwhy */
    size_t command_size;
    char command[4096];
    char ledgers[PATH_MAX];
    char folder[PATH_MAX];
    char rank[MW_RANK_SIZE];
    uint64_t date;
} mw_launch;

/* A preloaded probe finds the folder of the ledgers in the environment. An attached one is told. */
void mw_launch_read(const char *ledgers);

/* An option is a file in the ledgers' folder; layout.h names them. A missing one reads as "". */
bool mw_probe_has_option(const char *file);
void mw_probe_read_option(const char *file, char *text, size_t size);
