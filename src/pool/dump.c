/* Prints a diagnosis, then the pool in the format of XLA's BFC allocator, which people and tools
 * know. It prints from a copy, so that a slow reader of `out` does not hold up the pool. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "pool/cache.h"

enum { BFC_BINS = 21, BAR_CELLS = 100 };

struct chunk {
    uintptr_t start;
    size_t size;
    size_t requested;   /* 0 if free */
    size_t region_size; /* if it is the first of a region */
    char label[MW_LABEL_SIZE];
};

struct snapshot {
    struct memwhy_pool_stats stats;
    struct mw_pool_failure failure;
    struct chunk *chunks; /* end with one of size 0; NULL if there was no memory for them */
    size_t count;
};

static struct chunk chunk_of(const struct mw_block *block)
{
    if (block->state == MW_BLOCK_WAITING)
        return (struct chunk){block->start, block->size, block->size, 0,
                              "(freed; a stream has it)"};
    const bool is_live = block->state == MW_BLOCK_LIVE;
    struct chunk chunk = {block->start, block->size, is_live ? block->requested : 0};
    if (is_live && block->remarks)
        memcpy(chunk.label, block->remarks->label, MW_LABEL_SIZE);
    return chunk;
}

/* Returns their number; `chunks` may be NULL. Each mapped part of the range counts as a region. */
static size_t copy_chunks(const struct memwhy_pool *pool, struct chunk *chunks)
{
    size_t count = 0;
    for (const struct mw_region *region = pool->regions; region; region = region->next) {
        size_t first = count;
        mw_each_block (block, region) {
            if (block->state == MW_BLOCK_ABSENT) {
                first = count;
                continue;
            }
            if (chunks) {
                chunks[count] = chunk_of(block);
                chunks[first].region_size += block->size;
            }
            count++;
        }
    }
    return count;
}

static struct snapshot take_snapshot(struct memwhy_pool *pool)
{
    MW_LOCK_SCOPE(&pool->lock);
    mw_caches_freeze(pool);
    struct snapshot snapshot = {.failure = pool->failure};
    mw_pool_read_stats(pool, &snapshot.stats);
    snapshot.chunks = calloc(copy_chunks(pool, NULL) + 1, sizeof *snapshot.chunks);
    snapshot.count = snapshot.chunks ? copy_chunks(pool, snapshot.chunks) : 0;
    mw_caches_thaw(pool);
    return snapshot;
}

static struct mw_number bfc_number(size_t bytes)
{
    struct mw_number number = mw_bytes_number(bytes);
    char *space = strchr(number.text, ' ');
    memmove(space, space + 1, strlen(space));
    return number;
}

#define bfc_bytes(bytes) (bfc_number(bytes).text)

static void print_bins(const struct snapshot *snapshot, FILE *out)
{
    struct {
        size_t chunks, used_chunks, bytes, used_bytes, requested;
    } bins[BFC_BINS] = {0};
    for (const struct chunk *chunk = snapshot->chunks; chunk->size; chunk++) {
        const unsigned at = mw_min(mw_class_of(chunk->size, 0) - 1, BFC_BINS - 1U);
        bins[at].chunks++;
        bins[at].used_chunks += chunk->requested > 0;
        bins[at].bytes += chunk->size;
        bins[at].used_bytes += chunk->requested ? chunk->size : 0;
        bins[at].requested += chunk->requested;
    }
    for (int at = 0; at < BFC_BINS; at++)
        fprintf(out,
                "Bin (%zu): \tTotal Chunks: %zu, Chunks in use: %zu. %s allocated for chunks. %s "
                "in use in bin. %s client-requested in use in bin.\n",
                (size_t)MW_GRAIN << at, bins[at].chunks, bins[at].used_chunks,
                bfc_bytes(bins[at].bytes), bfc_bytes(bins[at].used_bytes),
                bfc_bytes(bins[at].requested));
}

static void print_chunks(const struct snapshot *snapshot, FILE *out)
{
    for (const struct chunk *chunk = snapshot->chunks; chunk->size; chunk++) {
        if (chunk->region_size)
            fprintf(out, "Next region of size %zu\n", chunk->region_size);
        const bool is_last = chunk[1].region_size || !chunk[1].size;
        fprintf(out, "%s at %" PRIxPTR " of size %zu next %zu%s%s\n",
                chunk->requested ? "InUse" : "Free ", chunk->start, chunk->size,
                is_last ? SIZE_MAX : (size_t)(chunk + 1 - snapshot->chunks),
                *chunk->label ? " label " : "", chunk->label);
    }
}

static void paint_bar(const struct snapshot *snapshot, char *bar)
{
    const size_t held = snapshot->stats.held_bytes;
    memset(bar, '_', BAR_CELLS);
    size_t offset = 0;
    for (const struct chunk *chunk = snapshot->chunks; chunk->size; offset += chunk++->size) {
        const size_t first = offset * BAR_CELLS / held;
        if (chunk->requested)
            memset(bar + first, '*', (offset + chunk->size - 1) * BAR_CELLS / held - first + 1);
    }
}

static int by_size(const void *a, const void *b)
{
    return mw_compare(((const struct chunk *)a)->size, ((const struct chunk *)b)->size);
}

/* This sorts the chunks by size, so it must come after all that needs them in address order. */
static void print_sizes(const struct snapshot *snapshot, FILE *out)
{
    qsort(snapshot->chunks, snapshot->count, sizeof *snapshot->chunks, by_size);
    fputs("     Summary of in-use Chunks by size: \n", out);
    size_t count = 0;
    for (const struct chunk *chunk = snapshot->chunks; chunk->size; chunk++) {
        count += chunk->requested > 0;
        if (count && chunk[1].size != chunk->size) {
            fprintf(out, "%zu Chunks of size %zu totalling %s\n", count, chunk->size,
                    bfc_bytes(count * chunk->size));
            count = 0;
        }
    }
}

static void print_stats(const struct memwhy_pool_stats *stats, FILE *out)
{
    const size_t limit = stats->limit;
    const size_t in_use = stats->in_use_bytes + stats->waiting_bytes;
    fprintf(out, "Sum Total of in-use chunks: %s\n", bfc_bytes(in_use));
    fprintf(out, "Total bytes in pool: %zu memory_limit_: %zu available bytes: %zu\nStats: \n",
            stats->held_bytes, limit, limit ? limit - stats->held_bytes : 0);
    fprintf(out, "Limit:            %20zu\n", limit);
    fprintf(out, "InUse:            %20zu\n", in_use);
    fprintf(out, "MaxInUse:         %20zu\n", stats->peak_taken_bytes);
    fprintf(out, "NumAllocs:        %20zu\n", stats->allocations);
    fprintf(out, "LargestFreeBlock: %20zu\n", stats->largest_free_bytes);
}

static bool has_changed(const struct memwhy_pool_stats *then, const struct memwhy_pool_stats *now)
{
    return then->allocations != now->allocations || then->live_blocks != now->live_blocks ||
           then->held_bytes != now->held_bytes || then->free_bytes != now->free_bytes;
}

static void print_failure(const struct memwhy_pool *pool, const struct snapshot *snapshot,
                          FILE *out)
{
    const struct mw_pool_failure *failure = &snapshot->failure;
    char text[MW_DIAGNOSIS_SIZE];
    mw_pool_diagnose(failure, text, sizeof text);
    fprintf(out, "memwhy pool %s: %s\n", pool->name, text);
    fprintf(out, "Allocator (%s) ran out of memory trying to allocate %s (rounded to %zu)\n",
            pool->name, bfc_bytes(failure->requested),
            mw_max(failure->requested, mw_round_up(failure->requested, MW_GRAIN)));
    if (has_changed(&failure->stats, &snapshot->stats)) {
        print_stats(&failure->stats, out);
        fprintf(out, "memwhy pool %s: That was then. This is the pool now.\n", pool->name);
    }
}

void memwhy_pool_dump(struct memwhy_pool *pool, FILE *out)
{
    const struct snapshot snapshot = take_snapshot(pool);
    const struct memwhy_pool_stats *stats = &snapshot.stats;
    if (snapshot.failure.requested)
        print_failure(pool, &snapshot, out);
    else
        fprintf(out, "memwhy pool %s: No request has failed. %s of the %s held is in use.\n",
                pool->name, mw_bytes(stats->in_use_bytes), mw_bytes(stats->held_bytes));
    fprintf(out, "BFCAllocator dump for %s\n", pool->name);
    char bar[BAR_CELLS + 1] = "";
    if (snapshot.chunks) {
        print_bins(&snapshot, out);
        print_chunks(&snapshot, out);
        paint_bar(&snapshot, bar);
        print_sizes(&snapshot, out);
    }
    print_stats(stats, out);
    fprintf(out, "%s\n", stats->held_bytes ? bar : "<allocator contains no memory>");
    fflush(out);
    free(snapshot.chunks);
}
