#include "device.h"

#include <stdlib.h>

#define RANGE_START (UINT64_C(1) << 40)

struct device device;
long callocs_left;

__typeof__(calloc) __real_calloc, __wrap_calloc;

void *__wrap_calloc(size_t count, size_t size)
{
    return callocs_left && !--callocs_left ? NULL : __real_calloc(count, size);
}

static void *acquire(MW_UNUSED void *context, size_t size)
{
    size_t at = 0;
    while (at < MOST_REGIONS && device.regions[at].size)
        at++;
    if (at == MOST_REGIONS || size > device.capacity - device.held)
        return NULL;
    device.held += device.regions[at].size = size;
    return (void *)(device.regions[at].start = (at + 2) * RANGE_START + device.misalignment);
}

static void release(MW_UNUSED void *context, void *start, size_t size)
{
    const size_t at = (uintptr_t)start / RANGE_START - 2;
    assert_int_equal(device.regions[at].start, start);
    assert_int_equal(device.regions[at].size, size);
    device.regions[at].size = 0;
    device.held -= size;
}

static void *reserve(MW_UNUSED void *context, size_t size)
{
    assert_true(size <= ADDRESS_SPACE && size % GRANULE == 0);
    return (void *)RANGE_START;
}

static void unreserve(MW_UNUSED void *context, void *start, MW_UNUSED size_t size)
{
    assert_int_equal(start, RANGE_START);
}

static void set_mapped(const void *start, size_t size, bool is_mapped)
{
    const size_t offset = (uintptr_t)start - RANGE_START;
    assert_true(size && (offset | size) % GRANULE == 0 && offset + size <= ADDRESS_SPACE);
    for (size_t at = offset / GRANULE; at < (offset + size) / GRANULE; at++) {
        assert_int_not_equal(device.is_mapped[at], is_mapped);
        device.is_mapped[at] = is_mapped;
    }
    device.held += is_mapped ? size : -size;
}

static bool map(MW_UNUSED void *context, void *start, size_t size)
{
    if (size > device.capacity - device.held)
        return false;
    set_mapped(start, size, true);
    return true;
}

static void unmap(MW_UNUSED void *context, void *start, size_t size)
{
    set_mapped(start, size, false);
}

struct event {
    struct stream *stream;
    uint64_t work;
};

static void *record(MW_UNUSED void *context, void *stream)
{
    struct event *event = malloc(sizeof *event);
    *event = (struct event){stream, ((struct stream *)stream)->issued};
    device.events++;
    return event;
}

static bool is_done(MW_UNUSED void *context, void *opaque)
{
    const struct event *event = opaque;
    if (event->stream->done >= event->work)
        return true;
    if (device.streams_move)
        event->stream->done += 1 + random_below(event->work - event->stream->done);
    return false;
}

static void forget(MW_UNUSED void *context, void *event)
{
    device.events--;
    free(event);
}

struct memwhy_pool *pool_on_device(struct memwhy_pool_options options, size_t capacity,
                                   bool grows_in_place)
{
    device = (struct device){capacity, .streams_move = true};
    options.backend =
        &(struct memwhy_pool_backend){acquire,       release, grows_in_place ? reserve : NULL,
                                      unreserve,     map,     unmap,
                                      ADDRESS_SPACE, GRANULE, record,
                                      is_done,       forget};
    return memwhy_pool_create(&options);
}

bool device_backs(uintptr_t start, size_t size)
{
    if (start >= 2 * RANGE_START) {
        const size_t at = start / RANGE_START - 2;
        return start >= device.regions[at].start &&
               start + size <= device.regions[at].start + device.regions[at].size;
    }
    const size_t offset = start - RANGE_START;
    return !memchr(&device.is_mapped[offset / GRANULE], false,
                   (offset + size - 1) / GRANULE - offset / GRANULE + 1);
}

void destroy_pool(struct memwhy_pool *pool)
{
    memwhy_pool_destroy(pool);
    assert_int_equal(device.held, 0);
    assert_int_equal(device.events, 0);
}

struct memwhy_pool_stats stats_of(struct memwhy_pool *pool)
{
    struct memwhy_pool_stats stats;
    memwhy_pool_get_stats(pool, &stats);
    return stats;
}
