/* Random evidence through the file format and all renderers. */
#include "support.h"

#include <zstd.h>

#include "base/text.h"
#include "report/report.h"
#include "sources/recording/format.h"
#include "verdict/diagnose.h"

static uint64_t random_size(void)
{
    return random_below(UINT64_C(1) << random_below(40));
}

static mw_stack random_stack(struct mw_stacks *stacks)
{
    mw_stack stack = 0;
    for (uint64_t depth = 1 + random_below(6); depth > 0; depth--) {
        uint32_t number = (uint32_t)random_below(9);
        const struct mw_frame frame = {
            .function =
                number % 4 ? mw_intern_format(stacks, "f%0*u\033", (int)number * 20, number) : NULL,
            .file = number % 2 ? mw_intern(stacks, "/src/é.c") : NULL,
            .module = mw_intern(stacks, "/app"),
            .address = number + 1,
            .line = number % 2 * number,
            .inlined_into = (mw_frame_id)random_below(stacks->frames.count) % 3,
        };
        stack = mw_stack_push(stacks, stack, mw_intern_frame(stacks, &frame));
    }
    return stack;
}

static void add_random_history(const struct mw_site *site, struct mw_domain *domain)
{
    struct mw_history *history = mw_vec_push(&domain->histories, {*site, {random_size(), 7}});
    const uint64_t gain = random_below(2) * random_below(9000) * MW_KIB;
    for (uint64_t at = 1; at < 20; at++)
        mw_vec_push(&history->generations, {site->life.first_work + at * 500, at * 900, at,
                                            at * gain + random_below(99) * MW_KIB});
}

static void add_random_surveys(struct mw_process *process)
{
    for (uint64_t at = 1, count = random_below(9); at <= count; at++) {
        struct mw_survey *survey = mw_vec_push(
            &process->surveys, {at * 1000, at * 500, .arenas = random_below(5), .tmpfs_files = at,
                                .tmpfs_bytes = random_below(2) * random_size()});
        for (size_t part = 0; part < MW_PART_COUNT; part++)
            survey->parts[part] = random_below(4) ? random_below(MW_MIB) : random_size();
        mw_vec_push(&process->efforts, {at * 1000, at * 500});
    }
}

static void add_random_domain(struct mw_evidence *evidence, struct mw_process *process,
                              const char *name)
{
    struct mw_stacks *stacks = &evidence->stacks;
    struct mw_domain *domain = mw_vec_push(&process->domains, {.name = mw_intern(stacks, name)});
    for (uint64_t count = random_below(20), time = 0; count > 0; count--) {
        const struct mw_site site = {random_stack(stacks),
                                     {{{random_size(), 2}, {random_size(), 1}}, 3, 4},
                                     {random_below(9) * MW_MILLISECOND, random_below(99), 9000}};
        if (random_below(8) == 0)
            add_random_history(&site, domain);
        mw_vec_push(&domain->sites, site);
        mw_usage_add(&domain->usage, &site.usage);
        time += random_below(1000);
        mw_vec_push(&domain->timeline, {time, random_size(), 0, {{site.stack, 1 + random_size()}}});
    }
    mw_domain_merge_sites(domain);
    domain->failure_count = random_below(3);
}

static uint64_t random_figure(void)
{
    return random_below(5) ? random_size() : MW_UNKNOWN;
}

static void fill_randomly(struct mw_stacks *stacks, struct mw_contents *contents)
{
    for (uint64_t count = random_below(3); count > 0; count--) {
        mw_vec_push(&contents->buffers, {random_stack(stacks), random_size(), count,
                                         mw_intern_format(stacks, "%0*d\033", (int)count * 30, 1)});
        mw_vec_push(&contents->freers, {random_stack(stacks), random_size(), count});
    }
}

static void add_random_pool(struct mw_evidence *evidence, struct mw_process *process)
{
    add_random_domain(evidence, process,
                      mw_intern_format(&evidence->stacks, "pool:%0*zu", (int)random_below(58),
                                       process->domains.count));
    struct mw_pool_use *pool = mw_vec_last(&process->domains)->pool = mw_zalloc(1, sizeof *pool);
    *pool = (struct mw_pool_use){random_below(2), {0}, random_size(), random_size(), random_size()};
    pool->device_bytes = random_figure();
    pool->uncounted_bytes = random_figure();
    mw_vec_push(&pool->held, {random_below(1000), random_size(), random_size()});
    fill_randomly(&evidence->stacks, &pool->contents);
}

static void add_random_failure(struct mw_stacks *stacks, struct mw_process *process)
{
    struct mw_failure *failure = process->failure =
        mw_failure_create(random_below(MW_SUPPLIER_COUNT));
    process->ending = MW_EXITED;
    process->end_code = (uint32_t)random_below(3);
    failure->memory = failure->supplier ? mw_vec_last(&process->domains)->name : NULL;
    failure->stack = random_stack(stacks);
    uint64_t *figures[] = {&failure->requested_bytes,   &failure->in_use_bytes,
                           &failure->held_bytes,        &failure->limit_bytes,
                           &failure->device_free_bytes, &failure->device_bytes,
                           &failure->counted_bytes,     &failure->largest_free_bytes};
    for (size_t i = 0; i < mw_countof(figures); i++)
        *figures[i] = random_figure();
    for (uint64_t count = random_below(4); count > 0; count--) {
        mw_vec_push(&failure->largest_sites, {random_stack(stacks), random_size(), count});
        mw_vec_push(&failure->map, {random_size(), count % 2});
        mw_vec_push(&failure->sizes, {count, random_size(), true});
    }
    fill_randomly(stacks, &failure->contents);
    failure->pool = (struct mw_pool_reading){random_below(2), random_below(2), random_size(),
                                             random_size(),   random_size(),   random_size()};
    failure->host = (struct mw_host_reading){random_below(2),
                                             random_below(2),
                                             {random_size(), random_figure()},
                                             {random_size(), random_figure()},
                                             {random_size(), random_size()},
                                             {random_size(), random_size()},
                                             random_size(),
                                             random_size(),
                                             random_size()};
    mw_vec_push(&failure->host.largest_sites, {random_stack(stacks), random_size(), 1});
}

static void init_random_evidence(struct mw_evidence *evidence)
{
    mw_evidence_init(evidence);
    for (uint64_t count = 1 + random_below(5); count > 0; count--) {
        const char *name = mw_intern_format(&evidence->stacks, "p%0*d", (int)random_below(200), 1);
        struct mw_process *process = mw_vec_push(&evidence->processes, {.pid = (uint32_t)count,
                                                                        .command = name,
                                                                        .program = name,
                                                                        .end_time = 20000,
                                                                        .work = 10000,
                                                                        .has = MW_FULL_COVERAGE});
        add_random_surveys(process);
        add_random_domain(evidence, process, MW_HEAP);
        if (random_below(2))
            add_random_domain(evidence, process, MW_MMAP);
        for (uint64_t pools = random_below(2) * random_below(6); pools > 0; pools--)
            add_random_pool(evidence, process);
        if (random_below(3) == 0)
            add_random_failure(&evidence->stacks, process);
        if (random_below(2))
            mw_evidence_gap(evidence, "incomplete", "Advice.", "%s is incomplete.", name);
    }
}

static struct mw_view view_of(const struct mw_evidence *evidence, struct mw_diagnosis *diagnosis)
{
    mw_diagnosis_init(diagnosis, evidence, NULL, NULL);
    return (struct mw_view){diagnosis, diagnosis->evidence, .tree.threshold = 1, .width = 80};
}

static void render_all(struct mw_evidence *evidence, struct mw_buffer *out)
{
    mw_autodiagnosis diagnosis;
    const struct mw_view view = view_of(evidence, &diagnosis);
    mw_render_text(&view, out);
    mw_render_json(&view, out);
    mw_render_massif(&view, out);
}

TEST(evidence_comes_back_the_same)
{
    for (int i = 0; i < 100; i++) {
        struct mw_evidence before, after;
        init_random_evidence(&before);
        mw_evidence_init(&after);
        mw_autobuffer file = {0};
        mw_autobuffer expected = {0};
        mw_autobuffer actual = {0};
        mw_format_encode(&before, &file);
        assert_null(mw_format_decode("x", &file, &after));
        render_all(&before, &expected);
        render_all(&after, &actual);
        assert_string_equal(actual.bytes, expected.bytes);
        assert_null(strchr(actual.bytes, '\033'));
        mw_evidence_deinit(&before);
        mw_evidence_deinit(&after);
    }
}

TEST(the_summary_always_fits_a_screen)
{
    for (int i = 0; i < 300; i++) {
        struct mw_evidence evidence;
        init_random_evidence(&evidence);
        struct mw_diagnosis diagnosis;
        const struct mw_view view = view_of(&evidence, &diagnosis);
        mw_autobuffer out = {0};
        mw_render_summary(&view, "footer", &out);
        size_t lines = 0;
        for (const char *at = out.bytes; *at; at++)
            lines += *at == '\n';
        assert_in_range(lines, 4, 24);
        mw_diagnosis_deinit(&diagnosis);
        mw_evidence_deinit(&evidence);
    }
}

static void encode_random_file(struct mw_buffer *ret)
{
    struct mw_evidence evidence;
    init_random_evidence(&evidence);
    mw_format_encode(&evidence, ret);
    mw_evidence_deinit(&evidence);
}

static bool opens(const struct mw_buffer *file)
{
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    struct mw_error *error = mw_format_decode("x", file, &evidence);
    bool opened = !error;
    mw_autobuffer out = {0};
    if (opened)
        render_all(&evidence, &out);
    mw_error_destroy(error);
    mw_evidence_deinit(&evidence);
    return opened;
}

TEST(every_cut_and_every_flipped_bit_is_noticed)
{
    mw_autobuffer file = {0};
    encode_random_file(&file);
    for (size_t at = 0; at < file.size; at++) {
        assert_false(opens(&(struct mw_buffer){file.bytes, at, 0}));
        const char original = file.bytes[at];
        file.bytes[at] = (char)(original ^ 1 << at % 8);
        assert_false(opens(&file));
        file.bytes[at] = original;
    }
    assert_true(opens(&file));
}

static void unpack_random_chunks(struct mw_buffer *ret)
{
    mw_autobuffer file = {0};
    encode_random_file(&file);
    mw_buffer_resize(ret, ZSTD_decompress(mw_buffer_reserve(ret, MW_MIB), MW_MIB,
                                          file.bytes + MW_FORMAT_HEADER_SIZE,
                                          file.size - MW_FORMAT_HEADER_SIZE));
}

TEST(nonsense_with_a_right_checksum_is_survived)
{
    int refused = 0;
    for (int i = 0; i < 600; i++) {
        mw_autobuffer chunks = {0};
        mw_autobuffer file = {0};
        unpack_random_chunks(&chunks);
        for (int flips = 0; flips < 3; flips++)
            chunks.bytes[random_below(chunks.size)] = (char)random_below(256);
        mw_format_seal(&chunks, &file);
        refused += !opens(&file);
    }
    assert_in_range(refused, 50, 590);
}

TEST(chunks_of_a_later_release_are_skipped)
{
    mw_autobuffer chunks = {0};
    mw_autobuffer file = {0};
    unpack_random_chunks(&chunks);
    mw_buffer_add_varint(&chunks, 1000);
    mw_buffer_add_block(&chunks, "future", 6);
    mw_format_seal(&chunks, &file);
    assert_true(opens(&file));
}

RUN_TESTS(CASE(evidence_comes_back_the_same), CASE(the_summary_always_fits_a_screen),
          CASE(every_cut_and_every_flipped_bit_is_noticed),
          CASE(nonsense_with_a_right_checksum_is_survived),
          CASE(chunks_of_a_later_release_are_skipped))
