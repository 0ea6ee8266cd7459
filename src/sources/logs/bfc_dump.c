#include "sources/logs/bfc_dump.h"

enum { MOST_CHUNKS = 2 << 20, MOST_SIZES = 1 << 20, KEPT_SIZES = 100, BAR_CELLS = 100 };

enum line_kind {
    BIN,
    REGION,
    USED_CHUNK,
    OLD_USED_CHUNK,
    FREE_CHUNK,
    SIZE,
    SUM,
    POOL,
    NEW_POOL,
    CENTRAL_GAP,
    BOTH_STATS,
    LIMIT,
    IN_USE,
    LARGEST_FREE,
    LINE_KIND_COUNT,
};

static const struct {
    enum mw_bfc_part part;
    const char *pattern;
} lines[LINE_KIND_COUNT] = {
    [BIN] = {MW_BFC_BIN, "Bin (%n): Total Chunks: %n, Chunks in use: %n%s%z allocated for chunks. "
                         "%z %s"},
    [REGION] = {MW_BFC_CHUNK, "Next region of size %n"},
    [USED_CHUNK] = {MW_BFC_CHUNK, "InUse at %x %sof size %n"},
    [OLD_USED_CHUNK] = {MW_BFC_CHUNK, "Chunk at %x %sof size %n"},
    [FREE_CHUNK] = {MW_BFC_CHUNK, "Free at %x %sof size %n"},
    [SIZE] = {MW_BFC_SIZE, "%n Chunks of size %n totalling"},
    [SUM] = {MW_BFC_SIZE, "Sum Total of in-use chunks: %z"},
    [POOL] = {MW_BFC_STAT, "%z memory_limit_: %z"},
    [NEW_POOL] = {MW_BFC_STAT, "rounded request %z, total free in pool %z, largest free chunk%s%z, "
                               "unallocated bytes %z, pool size %z, pool limit %z"},
    [CENTRAL_GAP] = {MW_BFC_STAT, "end: central gap %z"},
    [BOTH_STATS] = {MW_BFC_STAT, "Limit: %z InUse: %z"}, /* when the line ends are lost */
    [LIMIT] = {MW_BFC_STAT, "Limit: %z%$"},
    [IN_USE] = {MW_BFC_STAT, "InUse: %z%$"},
    [LARGEST_FREE] = {MW_BFC_STAT, "LargestFreeBlock: %z%$"},
};

static enum line_kind kind_of(const char *line, struct mw_match *ret)
{
    enum line_kind kind = 0;
    while (kind < LINE_KIND_COUNT && !mw_seek(line, lines[kind].pattern, ret))
        kind++;
    return kind;
}

/* A row of asterisks alone is a common decoration, so one must at least have the right length. */
static const char *find_bar(const char *line)
{
    const char *end = line + strlen(line);
    const char *start = end;
    while (start > line && strchr("*_x", start[-1]))
        start--;
    return end - start == BAR_CELLS ? start : NULL;
}

enum mw_bfc_part mw_bfc_part_of(const char *line)
{
    const enum line_kind kind = kind_of(line, NULL);
    return kind < LINE_KIND_COUNT ? lines[kind].part : find_bar(line) ? MW_BFC_BAR : MW_BFC_NOTHING;
}

static void read_bin(struct mw_bfc_dump *dump, const uint64_t *numbers)
{
    for (size_t bin = 0; bin < MW_BFC_BINS; bin++)
        if (numbers[0] == UINT64_C(256) << bin)
            dump->bins[bin] =
                (struct mw_bfc_bin){true, numbers[1], numbers[3], {numbers[2], numbers[4], false}};
}

void mw_bfc_dump_read(struct mw_bfc_dump *dump, struct mw_stream *stream,
                      struct mw_failure *failure, const char *line)
{
    struct mw_match match = {0};
    const enum line_kind kind = kind_of(line, &match);
    const uint64_t *numbers = match.numbers;
    dump->last_part = kind < LINE_KIND_COUNT ? lines[kind].part : MW_BFC_BAR;
    switch (kind) {
    case BIN:
        read_bin(dump, numbers);
        break;
    case REGION:
        dump->region_bytes += numbers[0];
        break;
    case USED_CHUNK:
    case OLD_USED_CHUNK:
    case FREE_CHUNK:
        if (dump->chunks.count < MOST_CHUNKS)
            mw_vec_push(&dump->chunks,
                        {numbers[0], numbers[1] & (UINT64_MAX >> 1), kind != FREE_CHUNK});
        break;
    case SIZE:
        if (dump->sizes.count < MOST_SIZES && numbers[0])
            mw_vec_push(&dump->sizes, {numbers[0], numbers[0] * numbers[1], true});
        break;
    case SUM:
        dump->sum_in_use = numbers[0];
        break;
    case POOL:
        failure->held_bytes = numbers[0];
        failure->limit_bytes = numbers[1];
        break;
    case NEW_POOL:
        failure->requested_bytes =
            mw_known(failure->requested_bytes) ? failure->requested_bytes : numbers[0];
        dump->free_bytes = numbers[1];
        failure->largest_free_bytes = numbers[2];
        failure->held_bytes = numbers[4];
        failure->limit_bytes = numbers[5];
        break;
    case CENTRAL_GAP:
        dump->gap_bytes = numbers[0];
        break;
    case BOTH_STATS:
        failure->in_use_bytes = numbers[1];
        __attribute__((fallthrough));
    case LIMIT:
        failure->limit_bytes = numbers[0];
        break;
    case IN_USE:
        failure->in_use_bytes = numbers[0];
        break;
    case LARGEST_FREE: /* most versions print 0, whatever is free; the newest, either end's */
        if (numbers[0] && !(dump->gap_bytes && mw_known(failure->largest_free_bytes)))
            failure->largest_free_bytes = numbers[0];
        break;
    case LINE_KIND_COUNT:
        failure->bar = mw_intern(stream->stacks, find_bar(line));
        break;
    }
}

struct totals {
    bool complete;
    uint64_t chunks;
    uint64_t used_chunks;
    uint64_t bytes;
    uint64_t used_bytes;
};

static struct totals total_of_bins(const struct mw_bfc_dump *dump)
{
    struct totals totals = {
        .complete = true, .chunks = !!dump->gap_bytes, .bytes = dump->gap_bytes};
    for (const struct mw_bfc_bin *bin = dump->bins; bin < dump->bins + MW_BFC_BINS; bin++) {
        totals.complete &= bin->seen;
        totals.chunks += bin->chunks;
        totals.used_chunks += bin->in_use.count;
        totals.bytes += bin->bytes;
        totals.used_bytes += bin->in_use.bytes;
    }
    return totals;
}

/* Sizes in GiB have two decimals. */
static bool about_equal(uint64_t a, uint64_t b)
{
    return mw_max(a, b) - mw_min(a, b) <= mw_max(a, b) / 200;
}

static struct totals total_of_list(const struct mw_bfc_dump *dump, const struct mw_failure *failure,
                                   const struct totals *bins)
{
    struct totals totals = {.chunks = dump->chunks.count};
    mw_vec_each (chunk, &dump->chunks) {
        totals.bytes += chunk->bytes;
        totals.used_bytes += chunk->in_use ? chunk->bytes : 0;
    }
    /* The oldest dumps count only the free chunks in their bins. */
    if (bins->complete && bins->used_chunks)
        totals.complete =
            totals.chunks == bins->chunks ||
            (!dump->gap_bytes && totals.chunks == bins->chunks + 1); /* the gap's line is lost */
    else if (mw_known(failure->held_bytes))
        totals.complete = about_equal(totals.bytes, failure->held_bytes);
    else
        totals.complete = totals.bytes && about_equal(totals.bytes, failure->limit_bytes);
    totals.complete &= totals.chunks > 0 && (!mw_known(failure->in_use_bytes) ||
                                             about_equal(totals.used_bytes, failure->in_use_bytes));
    return totals;
}

static int by_address(const void *a, const void *b)
{
    return mw_compare(((const struct mw_bfc_chunk *)a)->address,
                      ((const struct mw_bfc_chunk *)b)->address);
}

static int by_chunk_size(const void *a, const void *b)
{
    return mw_compare((uint64_t)((const struct mw_bfc_chunk *)a)->bytes,
                      (uint64_t)((const struct mw_bfc_chunk *)b)->bytes);
}

static int by_bytes(const void *a, const void *b)
{
    const struct mw_size_class *one = a;
    const struct mw_size_class *other = b;
    return mw_compare(other->bytes, one->bytes) ?: mw_compare(one->count, other->count);
}

/* Free chunks are never neighbours, except across the border of two regions, so each is a hole. */
static void draw_map(struct mw_bfc_dump *dump, struct mw_failure *failure)
{
    mw_vec_sort(&dump->chunks, by_address);
    uint64_t largest = 0;
    mw_vec_each (chunk, &dump->chunks) {
        if (chunk->in_use && failure->map.count && mw_vec_last(&failure->map)->in_use)
            mw_vec_last(&failure->map)->bytes += chunk->bytes;
        else
            mw_vec_push(&failure->map, {chunk->bytes, chunk->in_use});
        if (!chunk->in_use)
            largest = mw_max(largest, (uint64_t)chunk->bytes);
    }
    /* Around a central gap, each end may use only its own holes, and the dump says which is best.
     */
    if (!dump->gap_bytes || !mw_known(failure->largest_free_bytes))
        failure->largest_free_bytes = largest;
}

/* From the summary, the list or the bins: whichever accounts for the most. */
static void choose_sizes(struct mw_bfc_dump *dump, struct mw_failure *failure,
                         const struct totals *list, const struct totals *bins)
{
    uint64_t summarised = 0;
    mw_vec_each (size, &dump->sizes)
        summarised += size->bytes;
    const uint64_t exact = mw_max(summarised, list->used_bytes);
    mw_size_classes *sizes = &dump->sizes;
    if (bins->used_bytes > exact + exact / 50) {
        sizes->count = 0;
        for (size_t bin = 0; bin < MW_BFC_BINS; bin++)
            if (dump->bins[bin].in_use.count)
                mw_vec_push(sizes, dump->bins[bin].in_use);
    } else if (list->used_bytes > summarised) {
        sizes->count = 0;
        mw_vec_sort(&dump->chunks, by_chunk_size);
        uint64_t previous = MW_UNKNOWN;
        mw_vec_each (chunk, &dump->chunks) {
            if (!chunk->in_use)
                continue;
            if (chunk->bytes != previous)
                mw_vec_push(sizes, {.exact = true});
            mw_vec_last(sizes)->count++;
            mw_vec_last(sizes)->bytes += previous = chunk->bytes;
        }
    }
    mw_vec_sort(sizes, by_bytes);
    for (size_t i = 0; i < mw_min(sizes->count, KEPT_SIZES); i++)
        mw_vec_push(&failure->sizes, sizes->items[i]);
}

static void fill_figures(const struct mw_bfc_dump *dump, struct mw_failure *failure,
                         const struct totals *list, const struct totals *bins)
{
    const struct totals *whole = list->complete                        ? list
                                 : bins->complete && bins->used_chunks ? bins
                                                                       : NULL;
    if (whole && (whole == list || !mw_known(failure->held_bytes)))
        failure->held_bytes =
            about_equal(dump->region_bytes, whole->bytes) ? dump->region_bytes : whole->bytes;
    if (whole == bins && bins->used_chunks == bins->chunks) {
        failure->largest_free_bytes = 0;
        failure->in_use_bytes = failure->held_bytes;
        mw_vec_push(&failure->map, {failure->held_bytes, true});
    } else if (whole == list || (whole && !mw_known(failure->in_use_bytes))) {
        failure->in_use_bytes = whole->used_bytes;
    } else if (!mw_known(failure->in_use_bytes) && (dump->sum_in_use || dump->free_bytes)) {
        failure->in_use_bytes = dump->sum_in_use ?: mw_rest(failure->held_bytes, dump->free_bytes);
    }
    if (whole == bins && dump->gap_bytes && bins->used_chunks + 1 == bins->chunks)
        failure->largest_free_bytes = dump->gap_bytes;
}

void mw_bfc_dump_finish(struct mw_bfc_dump *dump, struct mw_stacks *stacks,
                        struct mw_process *process)
{
    struct mw_failure *failure = process->failure;
    const struct totals bins = total_of_bins(dump);
    const struct totals list = total_of_list(dump, failure, &bins);
    fill_figures(dump, failure, &list, &bins);
    if (list.complete)
        draw_map(dump, failure);
    choose_sizes(dump, failure, &list, &bins);

    if (!list.complete && list.chunks && bins.complete && bins.chunks > list.chunks)
        mw_process_gap(stacks, process, NULL,
                       "The chunk list is cut short (%s of %s); the bin totals are complete.",
                       mw_count(list.chunks), mw_count(bins.chunks));
    else if (!list.complete && dump->last_part && !mw_known(failure->largest_free_bytes))
        mw_process_gap(stacks, process, NULL, "The chunk list is %s, so the holes are not known.",
                       list.chunks ? "not complete" : "missing");
    mw_vec_deinit(&dump->chunks);
    mw_vec_deinit(&dump->sizes);
    *dump = (struct mw_bfc_dump){0};
}
