/* A backend that hands out addresses with no memory behind them. It tracks what it has handed out,
 * and fails the test if the pool misuses it. A stream is a struct stream. */
#pragma once

#include <memwhy/pool.h>

#include "../unit/support.h"

enum { GRANULE = 16 << 10, ADDRESS_SPACE = 16 << 20, MOST_REGIONS = 4096 };

/* Counts the pieces of work that have been queued on a stream, and those that it has finished. */
struct stream {
    uint64_t issued;
    uint64_t done;
};

extern struct device {
    size_t capacity;
    size_t misalignment;
    bool streams_move; /* each query lets the stream finish some work */
    size_t held;
    size_t events;
    bool is_mapped[ADDRESS_SPACE / GRANULE];
    struct {
        uintptr_t start;
        size_t size;
    } regions[MOST_REGIONS];
} device;

/* The Nth calloc from now fails, if this is N. */
extern long callocs_left;

/* Resets the device. */
struct memwhy_pool *pool_on_device(struct memwhy_pool_options options, size_t capacity,
                                   bool grows_in_place);
bool device_backs(uintptr_t start, size_t size);
/* Checks that all has been given back. */
void destroy_pool(struct memwhy_pool *pool);
struct memwhy_pool_stats stats_of(struct memwhy_pool *pool);
