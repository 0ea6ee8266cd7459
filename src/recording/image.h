/* Turns one ledger into one process of the evidence. */
#pragma once

#include "evidence/evidence.h"
#include "recording/ledgers.h"

struct mw_image_reader {
    struct mw_evidence *evidence;
    struct mw_symbolizer *symbolizer;
    uint64_t run_start;
    bool is_same_boot; /* on the ledgers' clock */
};

/* Fills in all but how the process ended. Its end time is the last sign of life. */
void mw_image_read(const struct mw_image_reader *reader, const char *path, struct mw_process *ret);

/* Sets the command and the program from words that each have a terminator. */
void mw_process_set_command(struct mw_stacks *stacks, const char *words, size_t size,
                            struct mw_process *process);
