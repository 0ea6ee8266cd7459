#include "sources/logs/streams.h"

#include "sources/logs/events.h"

enum { MOST_STREAMS = 10000 };

/* Where two formats look alike, the one that can be surer comes first. */
const struct mw_reader *const mw_readers[] = {
    &mw_memcheck_xml_reader, &mw_sanitizer_reader,
    &mw_massif_reader,       &mw_ms_print_reader,
    &mw_memcheck_reader,     &mw_gdb_reader,
    &mw_kernel_reader,       &mw_torch_reader,
    &mw_bfc_reader,          NULL,
};

enum { READER_COUNT = mw_countof(mw_readers) - 1 };

struct open_stream {
    struct mw_stream stream;
    void *states[READER_COUNT];
    uint64_t skipped;
};

struct mw_log {
    MW_VEC(struct open_stream *) streams;
    struct mw_hash stream_index;
    struct mw_events events;
    uint64_t skipped;
};

struct mw_log *mw_log_create(struct mw_evidence *evidence)
{
    struct mw_log *log = mw_zalloc(1, sizeof *log);
    log->events.evidence = evidence;
    return log;
}

static struct open_stream *find_stream(struct mw_log *log, struct mw_slice label)
{
    const uint64_t hash = mw_hash_bytes(label.start, label.length, 0);
    struct mw_hash_search search = mw_hash_search(&log->stream_index, hash);
    for (uint32_t id; mw_hash_next(&search, &id);)
        if (mw_slice_is(label, log->streams.items[id]->stream.label ?: ""))
            return log->streams.items[id];
    if (log->streams.count >= MOST_STREAMS && label.length) /* those were no labels */
        return find_stream(log, (struct mw_slice){0});

    struct open_stream *open = mw_zalloc(1, sizeof *open);
    open->stream = (struct mw_stream){.log = log, .stacks = &log->events.evidence->stacks};
    open->stream.label = mw_stream_intern(&open->stream, label);
    for (size_t i = 0; i < READER_COUNT; i++)
        open->states[i] = mw_zalloc(1, mw_readers[i]->state_size);
    mw_hash_add(&log->stream_index, hash, log->streams.count);
    return *mw_vec_push(&log->streams, open);
}

bool mw_log_take(struct mw_log *log, const struct mw_line *line)
{
    if (!*line->text) /* pastes gain and lose blank lines, so they mean nothing */
        return false;
    struct open_stream *open = find_stream(log, line->label);
    open->stream.line_number = line->number;
    open->stream.lines += 1 + log->skipped - open->skipped;
    open->skipped = log->skipped;
    const bool is_traceback = mw_traceback_read(&open->stream, line->text);
    for (size_t i = 0; i < READER_COUNT; i++)
        if (mw_readers[i]->read(open->states[i], &open->stream, line->text))
            return true;
    return is_traceback;
}

void mw_log_skip(struct mw_log *log, uint64_t lines)
{
    log->skipped += lines;
}

struct mw_process *mw_stream_begin(struct mw_stream *stream, const char *format)
{
    return mw_events_add(&stream->log->events, format, stream->label, stream->line_number);
}

void mw_log_finish(struct mw_log *log)
{
    mw_vec_each (entry, &log->streams) {
        struct open_stream *open = *entry;
        for (size_t i = 0; i < READER_COUNT; i++) {
            mw_readers[i]->finish(open->states[i], &open->stream);
            free(open->states[i]);
        }
        mw_traceback_finish(&open->stream);
        free(open);
    }
    mw_events_finish(&log->events);
    mw_vec_deinit(&log->streams);
    mw_hash_deinit(&log->stream_index);
    free(log);
}
