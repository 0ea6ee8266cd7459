#include "recording/pieces.h"

#include <string.h>

enum { MOST_BUFFERS = 20, MOST_SIZES = 32 };

typedef const struct mw_ledger_piece *piece_ref;
typedef MW_VEC(piece_ref) piece_list;

#define KIND(name) (1U << MW_PIECE_##name)
#define LIVE (KIND(BLOCK) | KIND(HANDLE))
#define ANY_DOMAIN UINT32_MAX

const struct mw_ledger_pool *mw_ledger_pool_of(const struct mw_ledger *ledger, uint32_t domain)
{
    mw_vec_each (pool, &ledger->pools)
        if ((*pool)->domain == domain)
            return *pool;
    return NULL;
}

static int by_address(const void *a, const void *b)
{
    return mw_compare((*(const piece_ref *)a)->address, (*(const piece_ref *)b)->address);
}

static int by_site(const void *a, const void *b)
{
    return mw_compare((*(const piece_ref *)a)->site, (*(const piece_ref *)b)->site);
}

static int largest_first(const void *a, const void *b)
{
    piece_ref one = *(const piece_ref *)a;
    piece_ref other = *(const piece_ref *)b;
    return mw_compare(other->size, one->size)
               ?: by_site(a, b) ?: strncmp(one->label, other->label, sizeof one->label);
}

static piece_list choose(const struct mw_buffer *table, uint32_t domain, uint32_t kinds,
                         int (*order)(const void *, const void *))
{
    piece_list list = {0};
    for (size_t at = 0; at < table->size / sizeof(struct mw_ledger_piece); at++) {
        piece_ref piece = (piece_ref)table->bytes + at;
        if ((domain == ANY_DOMAIN || piece->domain == domain) && kinds >> piece->kind % 32 & 1)
            mw_vec_push(&list, piece);
    }
    mw_vec_sort(&list, order);
    return list;
}

static int most_bytes_first(const void *a, const void *b)
{
    const struct mw_holder *one = a;
    const struct mw_holder *other = b;
    return mw_compare(other->bytes, one->bytes) ?: mw_compare(one->stack, other->stack);
}

static void sum_by_site(const struct mw_image *image, const struct mw_buffer *table,
                        uint32_t domain, uint32_t kinds, mw_holders *ret)
{
    piece_list list = choose(table, domain, kinds, by_site);
    mw_vec_each (piece, &list) {
        if (piece == list.items || piece[-1]->site != piece[0]->site)
            mw_vec_push(ret, {mw_image_stack(image, (*piece)->site)});
        mw_vec_last(ret)->bytes += kinds == LIVE ? (*piece)->size : (*piece)->extent;
        mw_vec_last(ret)->blocks++;
    }
    mw_vec_deinit(&list);
    mw_vec_sort(ret, most_bytes_first);
    ret->count = mw_min(ret->count, MW_FROZEN_SITES);
}

static void read_contents(struct mw_image *image, const struct mw_buffer *table, uint32_t domain,
                          struct mw_contents *ret)
{
    piece_list live = choose(table, domain, LIVE, largest_first);
    mw_vec_each (each, &live) {
        piece_ref piece = *each;
        if (each != live.items && largest_first(each - 1, each) == 0)
            mw_vec_last(&ret->buffers)->count++;
        else if (ret->buffers.count == MOST_BUFFERS)
            break;
        else
            mw_vec_push(&ret->buffers,
                        {mw_image_stack(image, piece->site), piece->size, 1,
                         mw_intern_bytes(image->stacks, piece->label,
                                         strnlen(piece->label, sizeof piece->label))});
    }
    mw_vec_deinit(&live);
    sum_by_site(image, table, domain, KIND(FREED), &ret->freers);
}

struct mw_pool_use *mw_pool_use_read(struct mw_image *image, const struct mw_ledger_pool *pool)
{
    const struct mw_ledger_fill *fill = &pool->fill;
    const struct mw_ledger_device *device = &fill->device;
    struct mw_pool_use *use = mw_zalloc(1, sizeof *use);
    *use = (struct mw_pool_use){
        .is_device = pool->kind == MW_POOL_DEVICE,
        .held_bytes = fill->held_bytes,
        .peak_held_bytes = fill->peak_held_bytes,
        .idle_bytes = mw_rest(fill->held_bytes, mw_min(fill->taken_bytes, INT64_MAX)),
        .device_bytes = device->total_bytes ?: MW_UNKNOWN,
        .uncounted_bytes = mw_rest(mw_rest(device->total_bytes ?: MW_UNKNOWN, device->free_bytes),
                                   device->counted_bytes),
    };
    mw_image_read_series(image, &pool->held, &use->held);
    read_contents(image, &image->ledger.pieces, pool->domain, &use->contents);
    return use;
}

static int by_class_bytes(const void *a, const void *b)
{
    const struct mw_size_class *one = a;
    const struct mw_size_class *other = b;
    return mw_compare(other->bytes, one->bytes) ?: mw_compare(one->count, other->count);
}

static void read_sizes(const struct mw_buffer *table, uint32_t domain, mw_size_classes *ret)
{
    piece_list live = choose(table, domain, LIVE, largest_first);
    mw_vec_each (piece, &live) {
        if (piece == live.items || piece[-1]->size != piece[0]->size)
            mw_vec_push(ret, {.exact = true});
        mw_vec_last(ret)->count++;
        mw_vec_last(ret)->bytes += (*piece)->size;
    }
    mw_vec_deinit(&live);
    mw_vec_sort(ret, by_class_bytes);
    ret->count = mw_min(ret->count, MOST_SIZES);
}

struct region {
    uint64_t start;
    uint64_t end;
};

typedef MW_VEC(struct region) region_list;

static uint64_t end_of(piece_ref piece)
{
    return piece->address + mw_min(piece->extent, UINT64_MAX - piece->address);
}

/* PyTorch reports no segments, but they are the driver's blocks and mappings. */
static region_list find_regions(const struct mw_image *image, const struct mw_ledger_pool *pool,
                                const struct mw_buffer *table)
{
    const bool borrows = pool->kind == MW_POOL_TORCH;
    piece_list pieces =
        borrows ? choose(table, ANY_DOMAIN, KIND(BLOCK) | KIND(MAPPING), by_address)
                : choose(table, pool->domain, KIND(REGION) | KIND(JOINING_REGION), by_address);
    region_list regions = {0};
    mw_vec_each (each, &pieces) {
        piece_ref piece = *each;
        const struct mw_ledger_pool *owner = mw_ledger_pool_of(&image->ledger, piece->domain);
        if (borrows && (!owner || owner->kind != MW_POOL_DEVICE))
            continue;
        const bool joins =
            piece->kind == MW_PIECE_MAPPING || piece->kind == MW_PIECE_JOINING_REGION;
        if (joins && regions.count && mw_vec_last(&regions)->end == piece->address)
            mw_vec_last(&regions)->end = end_of(piece);
        else
            mw_vec_push(&regions, {piece->address, end_of(piece)});
    }
    mw_vec_deinit(&pieces);
    return regions;
}

static void add_extent(struct mw_oom *oom, uint64_t bytes, bool in_use)
{
    if (!bytes)
        return;
    if (in_use && oom->map.count && mw_vec_last(&oom->map)->in_use)
        mw_vec_last(&oom->map)->bytes += bytes;
    else
        mw_vec_push(&oom->map, {bytes, in_use});
    oom->largest_free_bytes = mw_max(oom->largest_free_bytes, in_use ? 0 : bytes);
}

static void draw_map(const struct mw_image *image, const struct mw_ledger_pool *pool,
                     const struct mw_buffer *table, struct mw_oom *oom)
{
    region_list regions = find_regions(image, pool, table);
    piece_list blocks = choose(table, pool->domain, KIND(BLOCK) | KIND(FREED), by_address);
    size_t next = 0;
    oom->largest_free_bytes = 0;
    mw_vec_each (region, &regions) {
        uint64_t at = region->start;
        bool is_used = pool->kind != MW_POOL_TORCH;
        while (next < blocks.count && end_of(blocks.items[next]) <= at)
            next++;
        for (size_t i = next; i < blocks.count && blocks.items[i]->address < region->end; i++) {
            is_used = true;
            if (blocks.items[i]->kind == MW_PIECE_FREED)
                continue;
            const uint64_t start = mw_max(blocks.items[i]->address, at);
            add_extent(oom, start - at, false);
            at = mw_max(mw_min(end_of(blocks.items[i]), region->end), start);
            add_extent(oom, at - start, true);
        }
        add_extent(oom, is_used ? region->end - at : 0, false);
    }
    if (!oom->map.count)
        oom->largest_free_bytes = MW_UNKNOWN;
    mw_vec_deinit(&regions);
    mw_vec_deinit(&blocks);
}

void mw_oom_read_pieces(struct mw_image *image, const struct mw_ledger_pool *pool,
                        const struct mw_buffer *copy, struct mw_oom *oom)
{
    read_contents(image, copy, pool->domain, &oom->contents);
    read_sizes(copy, pool->domain, &oom->sizes);
    if (oom->supplier == MW_SYSTEM)
        return;
    sum_by_site(image, copy, pool->domain, LIVE, &oom->holders);
    draw_map(image, pool, copy, oom);
}
