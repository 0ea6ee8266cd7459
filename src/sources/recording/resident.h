/* Resident size, read from outside: it changes whenever a page is touched, which no hook sees,
 * and the probe has no thread of its own. The readings lie in a file beside each ledger. */
#pragma once

#include "ledger/series.h"
#include "model/evidence.h"

/* The file ends with the last tick in use. */
struct mw_resident_file {
    uint64_t peak_bytes;
    uint64_t last_time;
    struct mw_residency residency;

    char counter[512]; /* see cgroup.h */
    uint64_t cgroup_limit;
    uint64_t machine_memory; /* it may be read on another */
    uint64_t kill_count;
    uint64_t kill_time; /* when that was last seen to have risen */
    bool saw_end;

    struct mw_series series;
};

struct mw_meter;

struct mw_meter *mw_meter_create(const char *folder);
void mw_meter_destroy(struct mw_meter *meter);

/* Reads the size of every living process that has a ledger. Returns the nanoseconds until the next
 * time. */
uint64_t mw_meter_read(struct mw_meter *meter);
