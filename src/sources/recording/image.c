#include "sources/recording/image.h"

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "sources/recording/checked.h"
#include "sources/recording/failures.h"
#include "sources/recording/kills.h"
#include "sources/recording/pool_entries.h"
#include "sources/recording/troubles.h"
#include "symbols/demangle.h"
#include "symbols/lines.h"

enum { DEEPEST_STACK = 4096 }; /* more than the probe keeps */

#define RECORDS(type, buffer) ((type *)(buffer).bytes)
#define RECORD_COUNT(type, buffer) ((buffer).size / sizeof(type))

static mw_frame_id resolve_native(struct mw_image *image, const struct mw_ledger_frame *frame)
{
    const struct mw_ledger_module *module = image->ledger.modules.items[frame->module];
    if (!image->binaries[frame->module]) {
        const struct mw_file_identity identity = mw_module_identity(module);
        image->binaries[frame->module] = mw_symbolizer_open(image->reader->symbolizer, &identity);
    }
    struct mw_binary *binary = image->binaries[frame->module];
    if (mw_module_is_probe(module)) {
        const char *symbol = mw_binary_symbol_at(binary, frame->address) ?: "malloc";
        if (!mw_matches_any(symbol, MW_PATTERNS("*alloc", "*memalign", "free", "_Z[nd][wal]*")))
            return 0; /* it only passes the call on, so the stack is truer without it */
        struct mw_frame hook = {.role = MW_ROLE_HOOK};
        mw_demangle_into(image->stacks, symbol, &hook);
        return mw_intern_frame(image->stacks, &hook);
    }
    if (mw_binary_is_lost(binary) && (module->is_executable || strchr(module->path, '/')))
        mw_note_lost_file(image->reader->evidence, module->path);
    return mw_binary_resolve(binary, frame->address, image->stacks);
}

static mw_frame_id resolve_frame(struct mw_image *image, const struct mw_ledger_frame *frame)
{
    if ((frame->tag == MW_FRAME_NATIVE || frame->tag == MW_FRAME_EVALUATOR) &&
        frame->module < image->ledger.modules.count)
        return resolve_native(image, frame);
    if (frame->tag == MW_FRAME_PYTHON && frame->module < image->ledger.codes.count) {
        const char *name = image->ledger.codes.items[frame->module];
        const struct mw_frame python = {
            mw_intern(image->stacks, name), mw_intern(image->stacks, name + strlen(name) + 1),
            .line = (uint32_t)frame->address, .language = MW_LANGUAGE_PYTHON};
        return mw_intern_frame(image->stacks, &python);
    }
    if (frame->tag == MW_FRAME_INTERPRETER)
        return mw_intern_placeholder(image->stacks, "[the Python interpreter]");
    return mw_intern_placeholder(image->stacks, frame->tag == MW_FRAME_GENERATED
                                                    ? "[generated code]"
                                                : frame->tag == MW_FRAME_CUT ? "[deeper frames]"
                                                                             : "[not recorded]");
}

static void read_stacks(struct mw_image *image)
{
    size_t frame_count = RECORD_COUNT(struct mw_ledger_frame, image->ledger.frames);
    mw_frame_id *frames = image->frames = mw_zalloc(frame_count, sizeof *frames);
    const mw_frame_id first_new = (mw_frame_id)image->stacks->frames.count;
    for (size_t id = 0; id < frame_count; id++) {
        mw_progress("reading symbols", id, frame_count);
        frames[id] =
            resolve_frame(image, &RECORDS(struct mw_ledger_frame, image->ledger.frames)[id]);
    }
    mw_read_lines(image->stacks, first_new,
                  &(struct mw_source_place){"", mw_buffer_text(&image->ledger.folder),
                                            image->ledger.header.start_date});
    const struct mw_ledger_frame unnamed = {.tag = MW_FRAME_UNNAMED};
    image->unnamed = mw_stack_push(image->stacks, 0, resolve_frame(image, &unnamed));

    image->node_count = RECORD_COUNT(struct mw_ledger_node, image->ledger.nodes);
    image->stack_of_node = mw_zalloc(image->node_count, sizeof *image->stack_of_node);
}

/* Only those that are asked for are made: a check has one for every free. */
static mw_stack stack_of(const struct mw_image *image, uint32_t id)
{
    const struct mw_ledger_node *nodes = RECORDS(struct mw_ledger_node, image->ledger.nodes);
    uint32_t path[DEEPEST_STACK];
    size_t count = 0;
    for (; id && !image->stack_of_node[id]; id = nodes[id].caller) {
        if (nodes[id].caller >= id ||
            nodes[id].frame >= RECORD_COUNT(struct mw_ledger_frame, image->ledger.frames) ||
            count == mw_countof(path))
            return image->unnamed;
        path[count++] = id;
    }
    mw_stack stack = image->stack_of_node[id];
    while (count--) {
        const struct mw_ledger_node node = nodes[path[count]];
        if (image->frames[node.frame] &&
            (node.frame != MW_FRAME_GENERATED || nodes[node.caller].frame != node.frame))
            stack = mw_stack_push(image->stacks, stack, image->frames[node.frame]);
        image->stack_of_node[path[count]] = stack;
    }
    return stack;
}

struct mw_ledger_site *mw_image_site(const struct mw_image *image, size_t id)
{
    return id < RECORD_COUNT(struct mw_ledger_site, image->ledger.sites)
               ? &RECORDS(struct mw_ledger_site, image->ledger.sites)[id]
               : NULL;
}

mw_stack mw_image_stack(const struct mw_image *image, size_t id)
{
    const struct mw_ledger_site *site = mw_image_site(image, id);
    return site && site->node && site->node < image->node_count ? stack_of(image, site->node)
                                                                : image->unnamed;
}

static int64_t wrapping_sum(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* Afterwards every site has its values at the peak in place, and its threads' deltas added. */
static void settle_sites(struct mw_image *image)
{
    struct mw_ledger_site *site;
    for (size_t id = 0; (site = mw_image_site(image, id)); id++) {
        if (site->domain >= image->ledger.domains.count ||
            site->epoch != image->ledger.domains.items[site->domain]->epoch) {
            site->peak_bytes = site->bytes;
            site->peak_blocks = site->blocks;
        }
    }
    for (size_t i = 0; i < RECORD_COUNT(struct mw_ledger_delta, image->ledger.deltas); i++) {
        const struct mw_ledger_delta *delta =
            &RECORDS(struct mw_ledger_delta, image->ledger.deltas)[i];
        if (!(site = mw_image_site(image, delta->site)) ||
            site->domain >= image->ledger.domains.count)
            continue;
        bool saved = delta->epoch == image->ledger.domains.items[site->domain]->epoch;
        site->peak_bytes = wrapping_sum(site->peak_bytes, saved ? delta->peak_bytes : delta->bytes);
        site->peak_blocks =
            wrapping_sum(site->peak_blocks, saved ? delta->peak_blocks : delta->blocks);
        site->bytes = wrapping_sum(site->bytes, delta->bytes);
        site->blocks = wrapping_sum(site->blocks, delta->blocks);
        site->calls += delta->calls;
        site->allocated += delta->allocated;
    }
}

/* A copy made while threads run can have a free without its allocation. */
static struct mw_holding holding(int64_t bytes, int64_t blocks)
{
    return (struct mw_holding){(uint64_t)mw_max(bytes, 0), (uint64_t)mw_max(blocks, 0)};
}

uint64_t mw_image_time(struct mw_image *image, uint64_t time)
{
    time = mw_max(time, image->ledger.header.start_time);
    time -= mw_min(time, image->reader->run_start);
    image->process->end_time = mw_max(image->process->end_time, time);
    return time;
}

void mw_image_read_series(struct mw_image *image, const struct mw_series *series, mw_timeline *ret)
{
    for (size_t i = 0; i < mw_min(series->count, MW_SERIES_TICKS); i++) {
        const struct mw_ledger_tick *tick = &series->ticks[i];
        struct mw_tick sample = {mw_image_time(image, tick->time),
                                 mw_min(tick->bytes, INT64_MAX),
                                 mw_min(tick->last_bytes, INT64_MAX),
                                 {{0}}};
        if (ret->count && sample.time < mw_vec_last(ret)->time)
            continue;
        for (size_t k = 0; k < mw_min((size_t)MW_TICK_SITES, (size_t)MW_TICK_SHARES); k++)
            if (tick->site_bytes[k])
                sample.shares[k] =
                    (struct mw_share){mw_image_stack(image, tick->sites[k]), tick->site_bytes[k]};
        mw_vec_push(ret, sample);
    }
}

static void read_domain(struct mw_image *image, uint32_t id, struct mw_domain *domain)
{
    const struct mw_ledger_domain *source = image->ledger.domains.items[id];
    domain->name = mw_intern_format(image->stacks, "%.*s", (int)sizeof source->name,
                                    *source->name ? source->name : "?");
    domain->peak_time = mw_image_time(image, source->peak_time);
    mw_image_read_series(image, &source->timeline, &domain->timeline);
    domain->failure_count = source->failures;
    domain->sample_bytes =
        mw_equal(domain->name, MW_HEAP) ? image->ledger.header.sample_interval : 0;
    const struct mw_ledger_pool *pool = mw_ledger_pool_of(&image->ledger, id);
    domain->pool = pool ? mw_pool_use_read(image, pool) : NULL;

    const struct mw_ledger_site *site;
    for (size_t at = 0; (site = mw_image_site(image, at)); at++) {
        if (at % 65536 == 65535)
            mw_progress("reading stacks", at,
                        RECORD_COUNT(struct mw_ledger_site, image->ledger.sites));
        if (site->domain != id || !site->calls)
            continue;
        const struct mw_usage usage = {
            .at[MW_AT_PEAK] = holding(site->peak_bytes, site->peak_blocks),
            .at[MW_AT_END] = holding(site->bytes, site->blocks),
            .calls = site->calls,
            .allocated_bytes = site->allocated,
        };
        mw_vec_push(&domain->sites, {mw_image_stack(image, at), usage});
        mw_usage_add(&domain->usage, &usage);
    }
    mw_domain_merge_sites(domain);

    /* Threads look for a new peak only now and then, so the last moment can be the highest. */
    if (domain->usage.at[MW_AT_END].bytes > domain->usage.at[MW_AT_PEAK].bytes) {
        domain->usage.at[MW_AT_PEAK] = domain->usage.at[MW_AT_END];
        mw_vec_each (merged, &domain->sites)
            merged->usage.at[MW_AT_PEAK] = merged->usage.at[MW_AT_END];
    }
    /* Their unsettled bytes can also lift a sample above it. */
    mw_vec_each (sample, &domain->timeline) {
        sample->bytes = mw_min(sample->bytes, domain->usage.at[MW_AT_PEAK].bytes);
        sample->last_bytes = mw_min(sample->last_bytes, sample->bytes);
    }
}

static void read_resident(struct mw_image *image, const char *ledger_path)
{
    const struct mw_ledger_header *header = &image->ledger.header;
    struct mw_process *process = image->process;
    mw_autofree char *path = mw_format("%s" MW_RESIDENT_SUFFIX, ledger_path);
    mw_autofree struct mw_resident_file *file = mw_zalloc(1, sizeof *file);
    mw_autobuffer contents = {0};
    if (!mw_file_read(path, sizeof *file, &contents) && contents.size) {
        memcpy(file, contents.bytes, contents.size);
        mw_image_read_series(image, &file->series, &process->resident);
        mw_image_time(image, file->last_time);
        process->residency = file->residency;
        process->residency.time =
            file->residency.time ? mw_image_time(image, file->residency.time) : 0;
        if (!header->exit_time)
            process->kill = mw_watched_kill(image->stacks, file, image->reader->is_same_boot);
    }
    process->peak_resident_bytes = mw_max(file->peak_bytes, header->peak_resident);
    uint64_t exit_time = mw_image_time(image, header->exit_time);
    if (header->exit_resident &&
        (!process->resident.count || mw_vec_last(&process->resident)->time <= exit_time))
        mw_vec_push(&process->resident,
                    {exit_time, header->exit_resident, header->exit_resident, {{0}}});
}

void mw_image_read(const struct mw_image_reader *reader, const char *path, struct mw_process *ret)
{
    struct mw_image image = {.reader = reader, .stacks = &reader->evidence->stacks, .process = ret};
    mw_ledger_init(&image.ledger, path, MW_ALL_SECTIONS);
    const struct mw_ledger_header *header = &image.ledger.header;
    *ret = (struct mw_process){
        .pid = (uint32_t)header->pid,
        .parent_pid = (uint32_t)header->parent_pid,
        .forked = header->forked,
    };
    ret->rank =
        mw_intern_bytes(image.stacks, header->rank, strnlen(header->rank, sizeof header->rank));
    ret->start_time = mw_image_time(&image, header->start_time);
    mw_process_set_command(image.stacks, mw_buffer_text(&image.ledger.command),
                           image.ledger.command.size, ret);
    image.binaries = mw_zalloc(image.ledger.modules.count, sizeof *image.binaries);
    read_stacks(&image);
    settle_sites(&image);
    for (uint32_t id = 0; id < image.ledger.domains.count; id++)
        read_domain(&image, id, mw_vec_push(&ret->domains, {0}));
    ret->teardown_time = header->teardown_time ? mw_image_time(&image, header->teardown_time) : 0;
    mw_read_failures(&image);
    mw_read_check(&image);
    read_resident(&image, path);
    mw_note_troubles(reader->evidence, reader->symbolizer, &image.ledger, ret);
    free(image.binaries);
    free(image.frames);
    free(image.stack_of_node);
    mw_ledger_deinit(&image.ledger);
}
