#include "base/cursor.h"
#include "base/progress.h"
#include "sources/recording/format.h"

/* The lists map the file's ids to the evidence's, which may already hold another recording. */
struct decoder {
    struct mw_evidence *evidence;
    struct mw_cursor chunk;
    MW_VEC(const char *) strings;
    MW_VEC(mw_frame_id) frames;
    MW_VEC(mw_stack) stacks;
    struct mw_process *process;
    struct mw_domain *domain;
    struct mw_contents *contents; /* of the last failure or pool */
};

static bool more(const struct decoder *decoder)
{
    return mw_cursor_left(&decoder->chunk);
}

static uint64_t get(struct decoder *decoder)
{
    return mw_cursor_varint(&decoder->chunk);
}

static uint32_t checked(struct decoder *decoder, uint64_t value, uint64_t limit)
{
    if (value < limit)
        return (uint32_t)value;
    mw_cursor_fail(&decoder->chunk);
    return 0;
}

static uint32_t get_below(struct decoder *decoder, uint64_t limit)
{
    return checked(decoder, get(decoder), limit);
}

/* A newer memwhy may know values that this one does not. */
static uint32_t get_enum(struct decoder *decoder, uint64_t count)
{
    uint64_t value = get(decoder);
    return value < count ? (uint32_t)value : 0;
}

#define GET_ID(decoder, list) ((decoder)->list.items[get_below(decoder, (decoder)->list.count)])

static const char *get_needed_string(struct decoder *decoder)
{
    const char *text = GET_ID(decoder, strings);
    if (!text)
        mw_cursor_fail(&decoder->chunk);
    return text ?: "";
}

static void get_strings(struct decoder *decoder)
{
    while (more(decoder)) {
        struct mw_cursor text = mw_cursor_block(&decoder->chunk);
        mw_vec_push(&decoder->strings,
                    mw_intern_bytes(&decoder->evidence->stacks, (const char *)text.at,
                                    mw_cursor_left(&text)));
    }
}

static void get_frames(struct decoder *decoder)
{
    while (more(decoder)) {
        struct mw_frame frame = {0};
        frame.function = GET_ID(decoder, strings);
        frame.file = GET_ID(decoder, strings);
        frame.module = GET_ID(decoder, strings);
        frame.address = get(decoder);
        frame.line = (uint32_t)get(decoder);
        frame.inlined_into = GET_ID(decoder, frames);
        frame.language = get_enum(decoder, MW_LANGUAGE_COUNT);
        frame.role = get_enum(decoder, MW_ROLE_COUNT);
        mw_vec_push(&decoder->frames, mw_intern_frame(&decoder->evidence->stacks, &frame));
    }
}

static void get_stacks(struct decoder *decoder)
{
    const size_t size = mw_cursor_left(&decoder->chunk);
    while (more(decoder)) {
        size_t id = decoder->stacks.count;
        if (id % 65536 == 0)
            mw_progress("reading stacks", size - mw_cursor_left(&decoder->chunk), size);
        mw_stack caller = decoder->stacks.items[checked(decoder, id - get(decoder), id)];
        mw_frame_id frame = GET_ID(decoder, frames);
        if (!frame)
            mw_cursor_fail(&decoder->chunk);
        mw_vec_push(&decoder->stacks, mw_stack_append(&decoder->evidence->stacks, caller, frame));
    }
}

static void get_gap(struct decoder *decoder)
{
    const char *kind = get_needed_string(decoder);
    const char *summary = get_needed_string(decoder);
    mw_evidence_gap(decoder->evidence, kind, GET_ID(decoder, strings), "%s", summary);
}

static void get_process(struct decoder *decoder)
{
    struct mw_process *process = mw_vec_push(&decoder->evidence->processes, {0});
    decoder->process = process;
    decoder->domain = NULL;
    decoder->contents = NULL;
    process->pid = (uint32_t)get(decoder);
    process->parent_pid = (uint32_t)get(decoder);
    process->command = GET_ID(decoder, strings);
    process->program = GET_ID(decoder, strings);
    process->forked = get(decoder);
    process->ending = get_enum(decoder, MW_ENDING_COUNT);
    process->end_code = (uint32_t)get(decoder);
    process->start_time = get(decoder);
    process->end_time = get(decoder);
    process->peak_resident_bytes = get(decoder);
    process->teardown_time = get(decoder);
    process->rank = GET_ID(decoder, strings);
    process->host = GET_ID(decoder, strings);
    process->date = get(decoder);
}

static void get_usage(struct decoder *decoder, struct mw_usage *ret)
{
    for (int moment = 0; moment < MW_MOMENT_COUNT; moment++) {
        ret->at[moment].bytes = get(decoder);
        ret->at[moment].blocks = get(decoder);
    }
    ret->calls = get(decoder);
    ret->allocated_bytes = get(decoder);
}

static void get_ticks(struct decoder *decoder, mw_timeline *ticks)
{
    for (uint64_t time = 0; more(decoder);) {
        struct mw_tick *tick = mw_vec_push(ticks, {0});
        tick->time = time += get(decoder);
        tick->bytes = get(decoder);
        tick->last_bytes = get(decoder);
        for (uint64_t i = 0, count = get(decoder); i < count && !decoder->chunk.failed; i++) {
            struct mw_share share = {.stack = GET_ID(decoder, stacks)};
            share.bytes = get(decoder);
            if (i < MW_TICK_SHARES)
                tick->shares[i] = share;
        }
    }
}

static void get_domain(struct decoder *decoder)
{
    struct mw_domain *domain = decoder->domain = mw_vec_push(&decoder->process->domains, {0});
    domain->name = get_needed_string(decoder);
    get_usage(decoder, &domain->usage);
    domain->peak_time = get(decoder);
    domain->failure_count = get(decoder);
    domain->sample_bytes = get(decoder);
}

static void get_sites(struct decoder *decoder)
{
    for (uint64_t id = 0; more(decoder);) {
        id = checked(decoder, id + get(decoder), decoder->stacks.count);
        struct mw_site *site =
            mw_vec_push(&decoder->domain->sites, {.stack = decoder->stacks.items[id]});
        get_usage(decoder, &site->usage);
    }
}

static void get_largest_sites(struct decoder *decoder, mw_site_totals *largest_sites)
{
    while (more(decoder)) {
        struct mw_site_total *total = mw_vec_push(largest_sites, {GET_ID(decoder, stacks)});
        total->bytes = get(decoder);
        total->blocks = get(decoder);
    }
}

static void get_failure(struct decoder *decoder)
{
    struct mw_process *process = decoder->process;
    if (process->first_failure)
        mw_failure_destroy(process->failure);
    else
        process->first_failure = process->failure;
    struct mw_failure *failure = process->failure = mw_failure_create(MW_SYSTEM);
    failure->times = get(decoder);
    failure->time = get(decoder);
    failure->recovered = get(decoder);
    failure->stack = GET_ID(decoder, stacks);
    failure->requested_bytes = get(decoder);
    failure->in_use_bytes = get(decoder);
    failure->held_bytes = get(decoder);
    failure->other_bytes = get(decoder);
    failure->limit_bytes = get(decoder);
    failure->limit_name = GET_ID(decoder, strings);
    get_largest_sites(decoder, &failure->largest_sites);
    decoder->contents = &failure->contents;
}

static void get_pool_failure(struct decoder *decoder)
{
    struct mw_failure *failure = decoder->process->failure;
    failure->supplier = get_enum(decoder, MW_SUPPLIER_COUNT);
    failure->memory = GET_ID(decoder, strings);
    failure->largest_free_bytes = get(decoder);
    failure->device_bytes = get(decoder);
    failure->device_free_bytes = get(decoder);
    failure->counted_bytes = get(decoder);
}

static void get_sizes(struct decoder *decoder)
{
    while (more(decoder)) {
        struct mw_size_class *size =
            mw_vec_push(&decoder->process->failure->sizes, {.exact = true});
        size->count = get(decoder) ?: 1;
        size->bytes = get(decoder);
    }
}

static void get_map(struct decoder *decoder)
{
    while (more(decoder)) {
        struct mw_extent *extent = mw_vec_push(&decoder->process->failure->map, {get(decoder)});
        extent->in_use = get(decoder);
    }
}

static void get_pool(struct decoder *decoder)
{
    struct mw_pool_use *pool = decoder->domain->pool ?: mw_zalloc(1, sizeof *pool);
    decoder->domain->pool = pool;
    decoder->contents = &pool->contents;
    pool->is_device = get(decoder);
    pool->peak_held_bytes = get(decoder);
    pool->held_bytes = get(decoder);
    pool->idle_bytes = get(decoder);
    pool->device_bytes = get(decoder);
    pool->uncounted_bytes = get(decoder);
}

static void get_held(struct decoder *decoder)
{
    get_ticks(decoder, &decoder->domain->pool->held);
}

static void get_buffers(struct decoder *decoder)
{
    while (more(decoder)) {
        struct mw_live_buffer *buffer =
            mw_vec_push(&decoder->contents->buffers, {GET_ID(decoder, stacks)});
        buffer->bytes = get(decoder);
        buffer->count = get(decoder);
        buffer->label = GET_ID(decoder, strings);
    }
}

static void get_freers(struct decoder *decoder)
{
    get_largest_sites(decoder, &decoder->contents->freers);
}

static void get_kill(struct decoder *decoder)
{
    struct mw_kill *kill = decoder->process->kill = decoder->process->kill ?: mw_kill_create();
    kill->scope = get_enum(decoder, MW_SCOPE_NODES + 1);
    kill->limit_bytes = get(decoder);
    kill->cgroup = GET_ID(decoder, strings);
}

static void get_sources(struct decoder *decoder)
{
    while (more(decoder)) {
        const mw_frame_id id = GET_ID(decoder, frames);
        decoder->evidence->stacks.frames.items[id].source = GET_ID(decoder, strings);
    }
}

static void get_residency(struct decoder *decoder)
{
    struct mw_residency *residency = &decoder->process->residency;
    residency->time = get(decoder);
    for (size_t part = 0; more(decoder); part++)
        residency->parts[part < MW_PART_COUNT ? part : MW_PART_OTHER] += get(decoder);
}

static void get_stall(struct decoder *decoder)
{
    struct mw_threads *threads = decoder->process->threads ?: mw_zalloc(1, sizeof *threads);
    decoder->process->threads = threads;
    threads->source = MW_FROM_PROCESS;
    threads->time = get(decoder);
    threads->watch_time = get(decoder);
    threads->pause_time = get(decoder);
    threads->complete = get(decoder);
}

static void get_thread(struct decoder *decoder)
{
    struct mw_thread *thread =
        mw_vec_push(&decoder->process->threads->all, {.tid = (uint32_t)get(decoder)});
    struct mw_sighting *sighting = &thread->sighting;
    thread->name = GET_ID(decoder, strings);
    thread->stack = GET_ID(decoder, stacks);
    sighting->state = (char)get(decoder);
    sighting->motion = get_enum(decoder, MW_MOTION_COUNT);
    const char *wait = mw_cursor_string(&decoder->chunk);
    sighting->wait = mw_wait_named(*wait ? wait : NULL);
    thread->lock_address = get(decoder);
    thread->lock_name = GET_ID(decoder, strings);
    sighting->owner = get_enum(decoder, MW_OWNER_COUNT);
    sighting->owner_tid = (uint32_t)get(decoder);
    sighting->readers = (uint32_t)get(decoder);
    sighting->is_shared = get(decoder);
    sighting->time_left = get(decoder);
    sighting->object = GET_ID(decoder, strings);
}

static void get_check(struct decoder *decoder)
{
    struct mw_check *check = decoder->process->check = decoder->process->check ?: mw_check_create();
    check->finished = get(decoder);
    if ((check->has_totals = get(decoder)))
        memset(check->totals, 0, sizeof check->totals);
    check->exit_bytes = get(decoder);
    check->suppressed_bytes = get(decoder);
    check->suppressed_errors = get(decoder);
    check->unlisted_errors = get(decoder);
    check->guarded_calls = get(decoder);
    check->search_time = get(decoder);
}

static void get_leaks(struct decoder *decoder)
{
    struct mw_check *check = decoder->process->check;
    while (more(decoder)) {
        struct mw_leak *leak = mw_vec_push(&check->leaks, {get_below(decoder, MW_LEAK_KIND_COUNT)});
        check->totals[leak->kind] += leak->bytes = get(decoder);
        leak->blocks = get(decoder);
        leak->stack = GET_ID(decoder, stacks);
    }
}

static void get_misuse(struct decoder *decoder)
{
    struct mw_misuse *misuse =
        mw_vec_push(&decoder->process->check->misuses, {get_needed_string(decoder)});
    misuse->message = get_needed_string(decoder);
    misuse->detail = GET_ID(decoder, strings);
    misuse->times = get(decoder);
    misuse->is_late = get(decoder);
    misuse->stack = GET_ID(decoder, stacks);
    misuse->allocated = GET_ID(decoder, stacks);
    misuse->freed = GET_ID(decoder, stacks);
}

static void get_resident(struct decoder *decoder)
{
    get_ticks(decoder, &decoder->process->resident);
}

static void get_timeline(struct decoder *decoder)
{
    get_ticks(decoder, &decoder->domain->timeline);
}

static bool get_chunk(struct decoder *decoder, uint64_t tag)
{
    static const struct {
        void (*get)(struct decoder *);
        enum {
            ANYWHERE,
            IN_PROCESS,
            IN_DOMAIN,
            IN_FAILURE,
            IN_POOL,
            IN_EITHER,
            IN_STALL,
            IN_CHECK
        } place;
    } kinds[] = {
        [MW_CHUNK_STRINGS] = {get_strings, ANYWHERE},
        [MW_CHUNK_FRAMES] = {get_frames, ANYWHERE},
        [MW_CHUNK_STACKS] = {get_stacks, ANYWHERE},
        [MW_CHUNK_GAP] = {get_gap, ANYWHERE},
        [MW_CHUNK_PROCESS] = {get_process, ANYWHERE},
        [MW_CHUNK_RESIDENT] = {get_resident, IN_PROCESS},
        [MW_CHUNK_DOMAIN] = {get_domain, IN_PROCESS},
        [MW_CHUNK_SITES] = {get_sites, IN_DOMAIN},
        [MW_CHUNK_TIMELINE] = {get_timeline, IN_DOMAIN},
        [MW_CHUNK_FAILURE] = {get_failure, IN_PROCESS},
        [MW_CHUNK_SOURCES] = {get_sources, ANYWHERE},
        [MW_CHUNK_RESIDENCY] = {get_residency, IN_PROCESS},
        [MW_CHUNK_KILL] = {get_kill, IN_PROCESS},
        [MW_CHUNK_POOL] = {get_pool, IN_DOMAIN},
        [MW_CHUNK_HELD] = {get_held, IN_POOL},
        [MW_CHUNK_BUFFERS] = {get_buffers, IN_EITHER},
        [MW_CHUNK_FREERS] = {get_freers, IN_EITHER},
        [MW_CHUNK_POOL_FAILURE] = {get_pool_failure, IN_FAILURE},
        [MW_CHUNK_SIZES] = {get_sizes, IN_FAILURE},
        [MW_CHUNK_MAP] = {get_map, IN_FAILURE},
        [MW_CHUNK_STALL] = {get_stall, IN_PROCESS},
        [MW_CHUNK_THREAD] = {get_thread, IN_STALL},
        [MW_CHUNK_CHECK] = {get_check, IN_PROCESS},
        [MW_CHUNK_LEAKS] = {get_leaks, IN_CHECK},
        [MW_CHUNK_MISUSE] = {get_misuse, IN_CHECK},
    };
    const bool is_in[] = {
        [ANYWHERE] = true,
        [IN_PROCESS] = decoder->process,
        [IN_DOMAIN] = decoder->domain,
        [IN_FAILURE] = decoder->process && decoder->process->failure,
        [IN_POOL] = decoder->domain && decoder->domain->pool,
        [IN_EITHER] = decoder->contents,
        [IN_STALL] = decoder->process && decoder->process->threads,
        [IN_CHECK] = decoder->process && decoder->process->check,
    };
    if (tag < mw_countof(kinds) && kinds[tag].get) {
        if (!is_in[kinds[tag].place])
            return false;
        kinds[tag].get(decoder);
    }
    return !decoder->chunk.failed;
}

bool mw_format_decode_chunks(const void *chunks, size_t size, struct mw_evidence *evidence)
{
    struct decoder decoder = {.evidence = evidence};
    mw_vec_push(&decoder.strings, NULL);
    mw_vec_push(&decoder.frames, 0);
    mw_vec_push(&decoder.stacks, 0);
    const size_t first = evidence->processes.count;
    bool sound = true;
    for (struct mw_cursor file = mw_cursor_over(chunks, size); sound && mw_cursor_left(&file);) {
        uint64_t tag = mw_cursor_varint(&file);
        decoder.chunk = mw_cursor_block(&file);
        sound = get_chunk(&decoder, tag);
    }
    for (size_t i = first; i < evidence->processes.count; i++) {
        struct mw_process *process = &evidence->processes.items[i];
        if (process->threads && !process->threads->all.count) {
            mw_threads_destroy(process->threads);
            process->threads = NULL;
        }
    }
    mw_vec_deinit(&decoder.strings);
    mw_vec_deinit(&decoder.frames);
    mw_vec_deinit(&decoder.stacks);
    return sound && decoder.process;
}
