/* Hands each tidy line to the readers of its stream, and gathers the events that they find. */
#pragma once

#include "sources/logs/reader.h"

extern const struct mw_reader *const mw_readers[]; /* NULL-terminated */

struct mw_log *mw_log_create(struct mw_evidence *evidence);

/* Returns whether any reader knew the line. */
bool mw_log_take(struct mw_log *log, const struct mw_line *line);

/* Lines have been passed over. */
void mw_log_skip(struct mw_log *log, uint64_t lines);

/* Moves the events into the evidence, the gravest first, and destroys the log. */
void mw_log_finish(struct mw_log *log);
