/* The meter reads resident sizes from outside. They change whenever a page is touched, which no
 * hook sees, and the probe has no thread of its own. readings.h has the files that the meter
 * writes. */
#pragma once

#include "base/compiler.h"

struct mw_meter;

struct mw_meter *mw_meter_create(const char *folder);
void mw_meter_destroy(struct mw_meter *meter);

/* For a main process that will have no ledger, such as a static program. */
void mw_meter_watch_unseen(struct mw_meter *meter, int pid);

/* Reads the size of every living process that has a ledger. Returns the nanoseconds until the next
 * time. */
uint64_t mw_meter_read(struct mw_meter *meter);
