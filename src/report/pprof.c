/* pprof's profile.proto, gzipped. Locations and functions use their frame's id as their own. */
#define ZLIB_CONST
#include <zlib.h>

#include "model/names.h"
#include "report/export.h"

enum {
    SAMPLE_TYPE = 1,
    SAMPLE,
    MAPPING,
    LOCATION,
    FUNCTION,
    STRING,
    TIME = 9,
    DURATION,
    PERIOD_TYPE,
    DEFAULT_TYPE = 14,
};

struct profile {
    const struct mw_stacks *stacks;
    struct mw_buffer out;
    struct mw_stacks strings;
    bool *is_written;  /* by frame: its location */
    bool *is_named;    /* by frame: its function */
    bool *has_mapping; /* by the module's string in `stacks` */
};

static void put_number(struct mw_buffer *message, unsigned field, uint64_t value)
{
    mw_buffer_add_varint(message, field << 3);
    mw_buffer_add_varint(message, value);
}

static void put_bytes(struct mw_buffer *message, unsigned field, const void *bytes, size_t size)
{
    mw_buffer_add_varint(message, field << 3 | 2);
    mw_buffer_add_block(message, bytes, size);
}

/* Writes a message whose fields 1, 2, ... are these integers. */
static void put_numbers(struct mw_buffer *outer, unsigned field, const uint64_t *values,
                        size_t count)
{
    mw_autobuffer message = {0};
    for (unsigned i = 0; i < count; i++)
        put_number(&message, i + 1, values[i]);
    put_bytes(outer, field, message.bytes, message.size);
}

#define PUT_NUMBERS(outer, field, ...)                                                             \
    put_numbers(outer, field, (uint64_t[]){__VA_ARGS__}, mw_countof(((uint64_t[]){__VA_ARGS__})))

static uint64_t string(struct profile *profile, const char *text)
{
    mw_autobuffer printable = {0}; /* pprof does not escape control characters */
    mw_buffer_add_printable(&printable, text ?: "");
    return mw_string_id(&profile->strings, mw_intern(&profile->strings, printable.bytes));
}

/* The mapping is marked as symbolized, so that pprof does not look for the file. */
static uint64_t mapping_of(struct profile *profile, const char *module)
{
    const uint32_t id = mw_string_id(profile->stacks, module);
    if (id && !profile->has_mapping[id])
        PUT_NUMBERS(&profile->out, MAPPING, id, 0, 0, 0, string(profile, module), 0, 1, 1, 1, 1);
    profile->has_mapping[id] = true;
    return id;
}

static void put_function(struct profile *profile, mw_frame_id id)
{
    const struct mw_frame *frame = mw_frame_at(profile->stacks, id);
    mw_autobuffer name = {0};
    if (frame->function)
        mw_buffer_puts(&name, frame->function);
    else
        mw_add_location(&name, frame);
    /* pprof strips <module> as template arguments if the name equals the system name. */
    const uint64_t text = string(profile, name.bytes);
    const bool is_native = mw_is_native(frame);
    PUT_NUMBERS(&profile->out, FUNCTION, id, text, is_native ? text : 0,
                string(profile, frame->file));
    profile->is_named[id] = true;
}

static void put_location(struct profile *profile, mw_frame_id id)
{
    const struct mw_frame *frame = mw_frame_at(profile->stacks, id);
    mw_autobuffer message = {0};
    put_number(&message, 1, id);
    put_number(&message, 2, mapping_of(profile, frame->module));
    put_number(&message, 3, frame->address);
    for (mw_frame_id at = id; at; at = mw_frame_at(profile->stacks, at)->inlined_into) {
        if (!profile->is_named[at])
            put_function(profile, at);
        PUT_NUMBERS(&message, 4, at, mw_frame_at(profile->stacks, at)->line);
    }
    put_bytes(&profile->out, LOCATION, message.bytes, message.size);
    profile->is_written[id] = true;
}

static void put_sample(struct profile *profile, const struct mw_site *site)
{
    const struct mw_stack_node *nodes = profile->stacks->nodes.items;
    mw_autobuffer message = {0};
    mw_autobuffer packed = {0};
    for (mw_stack at = mw_without_hooks(profile->stacks, site->stack); at; at = nodes[at].caller) {
        if (!profile->is_written[nodes[at].frame])
            put_location(profile, nodes[at].frame);
        mw_buffer_add_varint(&packed, nodes[at].frame);
    }
    put_bytes(&message, 1, mw_buffer_text(&packed), packed.size);
    const struct mw_usage *usage = &site->usage;
    const uint64_t values[] = {usage->calls,
                               usage->allocated_bytes,
                               usage->at[MW_AT_END].blocks,
                               usage->at[MW_AT_END].bytes,
                               usage->at[MW_AT_PEAK].blocks,
                               usage->at[MW_AT_PEAK].bytes};
    mw_buffer_resize(&packed, 0);
    for (size_t i = 0; i < mw_countof(values); i++)
        mw_buffer_add_varint(&packed, values[i]);
    put_bytes(&message, 2, packed.bytes, packed.size);
    put_bytes(&profile->out, SAMPLE, message.bytes, message.size);
}

static void put_heading(struct profile *profile, const struct mw_process *process,
                        enum mw_moment moment)
{
    static const char *const types[] = {"alloc_objects", "alloc_space",  "inuse_objects",
                                        "inuse_space",   "peak_objects", "peak_space"};
    struct mw_buffer *out = &profile->out;
    for (size_t i = 0; i < mw_countof(types); i++)
        PUT_NUMBERS(out, SAMPLE_TYPE, string(profile, types[i]),
                    string(profile, i % 2 ? "bytes" : "count"));
    put_number(out, DEFAULT_TYPE,
               string(profile, moment == MW_AT_PEAK ? "peak_space" : "inuse_space"));
    PUT_NUMBERS(out, PERIOD_TYPE, string(profile, "space"), string(profile, "bytes"));
    put_number(out, TIME, process->date);
    put_number(out, DURATION, process->clock == MW_NANOSECONDS ? process->end_time : 0);
    /* The first mapping gives the profile its title. */
    mapping_of(profile, process->program);
}

static void compress_to(const struct mw_buffer *plain, struct mw_buffer *out)
{
    enum { GZIP_WINDOW = 15 + 16, STEP = 1 << 20 };
    z_stream stream = {.next_in = (const Bytef *)plain->bytes};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        mw_out_of_memory();
    for (int result = Z_OK; result != Z_STREAM_END;) {
        const size_t left = plain->size - stream.total_in;
        stream.avail_in = (uInt)mw_min(left, STEP);
        stream.next_out = (Bytef *)mw_buffer_reserve(out, STEP);
        stream.avail_out = STEP;
        result = deflate(&stream, left <= STEP ? Z_FINISH : Z_NO_FLUSH);
        mw_buffer_resize(out, out->size + STEP - stream.avail_out);
    }
    deflateEnd(&stream);
}

void mw_render_pprof(const struct mw_view *view, struct mw_buffer *out)
{
    const struct mw_stacks *stacks = &view->evidence->stacks;
    mw_autofree bool *flags =
        mw_zalloc(2 * stacks->frames.count + stacks->strings.count, sizeof *flags);
    struct profile profile = {stacks, .is_written = flags, .is_named = flags + stacks->frames.count,
                              .has_mapping = flags + 2 * stacks->frames.count};
    mw_stacks_init(&profile.strings);
    struct mw_domain leaks;
    const struct mw_domain *domain = mw_exported_domain(view, &leaks);
    put_heading(&profile, mw_exported_process(view), view->tree.moment);
    mw_vec_each (site, &domain->sites)
        put_sample(&profile, site);
    mw_vec_each (text, &profile.strings.strings)
        put_bytes(&profile.out, STRING, *text ?: "", strlen(*text ?: ""));
    compress_to(&profile.out, out);
    mw_vec_deinit(&leaks.sites);
    mw_stacks_deinit(&profile.strings);
    mw_buffer_deinit(&profile.out);
}
