#include "sources/logs/reader.h"

/* In lines. */
enum { BETWEEN_FRAMES = 24, BEFORE_MESSAGE = 24, AFTER_FAILURE = 300 };

const char *const mw_traceback_openers[] = {
    "Traceback (", "File \"", "(%w %n.%n.%w) ", "%wError:", "Stacktrace:", "[%n] ", "@ ", NULL,
};

static mw_stack stack_of(struct mw_stream *stream)
{
    struct mw_traceback *traceback = &stream->traceback;
    if (traceback->language != MW_LANGUAGE_PYTHON)
        return mw_take_stack(stream->stacks, &traceback->frames);
    mw_stack stack = 0;
    mw_vec_each (frame, &traceback->frames)
        stack = mw_stack_push(stream->stacks, stack, *frame);
    traceback->frames.count = 0;
    return stack;
}

static void end_traceback(struct mw_stream *stream)
{
    struct mw_traceback *traceback = &stream->traceback;
    if (traceback->failure && traceback->frames.count && !traceback->is_over &&
        traceback->last_line > traceback->failure_line) {
        traceback->failure->stack = stack_of(stream);
        traceback->failure = NULL;
    }
    traceback->frames.count = 0;
    traceback->is_over = false;
}

static void add_frame(struct mw_stream *stream, const struct mw_frame *frame)
{
    struct mw_traceback *traceback = &stream->traceback;
    if (frame->language != traceback->language || traceback->is_over ||
        stream->lines - traceback->last_line > BETWEEN_FRAMES)
        end_traceback(stream);
    if (!traceback->frames.count && stream->lines - traceback->failure_line > AFTER_FAILURE)
        traceback->failure = NULL;
    traceback->language = frame->language;
    traceback->last_line = stream->lines;
    mw_add_logged_frame(stream->stacks, frame, &traceback->frames);
}

static struct mw_frame frame_of(struct mw_stream *stream, enum mw_language language,
                                struct mw_slice function, struct mw_slice file, uint64_t line)
{
    return (struct mw_frame){.function = mw_stream_intern(stream, function),
                             .file = mw_stream_intern(stream, file),
                             .line = (uint32_t)line,
                             .language = language};
}

static void set_source(struct mw_stream *stream, const char *text)
{
    struct mw_frame *frame = &stream->stacks->frames.items[*mw_vec_last(&stream->traceback.frames)];
    if (!frame->source && frame->role == MW_ROLE_CODE)
        frame->source = mw_intern(stream->stacks, mw_skip_blanks(text));
}

/* IPython names the file and the function, and then points an arrow at the line. */
static bool read_notebook(struct mw_stream *stream, const char *line)
{
    struct mw_frame *cell = &stream->traceback.cell;
    struct mw_match match;
    if (mw_scan_any(line, MW_PATTERNS("File %w:%n, in %w(", "%w in %w(", "Cell In%w, line %n"),
                    &match) >= 0 &&
        (match.numbers[0] || strpbrk(match.texts[0].start, "/<"))) {
        *cell = frame_of(stream, MW_LANGUAGE_PYTHON, match.texts[1], match.texts[0], 0);
        if (*match.start == 'C')
            cell->file = mw_intern_format(stream->stacks, "In%s", cell->file);
        return true;
    }
    const char *arrow = mw_skip_blanks(line);
    if (!cell->file || *arrow != '-' || !mw_scan(arrow + strspn(arrow, "-"), "> %n", &match))
        return false;
    cell->line = (uint32_t)match.numbers[0];
    add_frame(stream, cell);
    set_source(stream, match.end);
    *cell = (struct mw_frame){0};
    return true;
}

static bool read_python(struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    if (mw_seek(line, MW_TRACEBACK_SIGN, NULL)) {
        end_traceback(stream);
        return true;
    }
    if (!mw_seek(line, "File \"%s\", line %n, in %w", &match))
        return read_notebook(stream, line);
    const struct mw_frame frame =
        frame_of(stream, MW_LANGUAGE_PYTHON, match.texts[1], match.texts[0], match.numbers[0]);
    add_frame(stream, &frame);
    return true;
}

/* "(app 1.0) lib/a.ex:3: A.f/1", or without the application in a script. */
static bool read_elixir(struct mw_stream *stream, const char *line)
{
    struct mw_match application = {.end = line};
    struct mw_match match;
    mw_scan_any(line, MW_PATTERNS("(%w %w)", "(%w)"), &application);
    if (!mw_scan(application.end, "%w:%n: %s", &match))
        return false;
    struct mw_frame frame = {0};
    mw_autofree char *file = mw_must_have(strndup(match.texts[0].start, match.texts[0].length));
    if (!mw_matches_any(file, MW_PATTERNS("*.ex", "*.exs", "*.erl", "*.livemd*", "#cell:*")))
        return false;
    frame = frame_of(stream, MW_LANGUAGE_ELIXIR, match.texts[1], match.texts[0], match.numbers[0]);
    frame.module = mw_stream_intern(stream, application.texts[0]);
    add_frame(stream, &frame);
    return true;
}

/* "[2] f(x::Int)", and under it "@ Module path:3". */
static bool read_julia(struct mw_stream *stream, const char *line)
{
    struct mw_traceback *traceback = &stream->traceback;
    struct mw_match match;
    if (!traceback->failure)
        return false;
    if (mw_scan(line, "[%n] %s", &match)) {
        const char *name = match.texts[0].start;
        traceback->function = mw_intern_bytes(stream->stacks, name, strcspn(name, "("));
        return true;
    }
    if (mw_scan_any(line, MW_PATTERNS("@ %w:%n", "@ %w %w:%n"), &match) < 0)
        return false;
    struct mw_frame frame = frame_of(stream, MW_LANGUAGE_JULIA, (struct mw_slice){0},
                                     match.texts[match.texts[1].length > 0], match.numbers[0]);
    frame.function = traceback->function;
    traceback->function = NULL;
    add_frame(stream, &frame);
    return true;
}

static void read_between_frames(struct mw_stream *stream, const char *line)
{
    struct mw_traceback *traceback = &stream->traceback;
    if (!traceback->frames.count || traceback->language != MW_LANGUAGE_PYTHON || traceback->is_over)
        return;
    if (mw_scan_any(line, MW_PATTERNS("%wError:", "%wError%$", "%wException", "KeyboardInterrupt"),
                    NULL) >= 0) {
        if (strcasestr(line, "memory") || strcasestr(line, "exhausted"))
            return;
        traceback->is_over = true;
    } else if (stream->lines == traceback->last_line + 1 && !strcasestr(line, "out of memory")) {
        set_source(stream, line);
    }
}

bool mw_traceback_read(struct mw_stream *stream, const char *line)
{
    if (read_python(stream, line) || read_elixir(stream, line) || read_julia(stream, line))
        return true;
    read_between_frames(stream, line);
    return false;
}

void mw_traceback_attach(struct mw_stream *stream, struct mw_failure *failure, bool is_exception)
{
    struct mw_traceback *traceback = &stream->traceback;
    if (is_exception && !failure->stack && traceback->language == MW_LANGUAGE_PYTHON &&
        stream->lines - traceback->last_line <= BEFORE_MESSAGE)
        failure->stack = stack_of(stream);
    end_traceback(stream);
    traceback->failure = failure->stack ? NULL : failure;
    traceback->failure_line = stream->lines;
}

void mw_traceback_finish(struct mw_stream *stream)
{
    end_traceback(stream);
    mw_vec_deinit(&stream->traceback.frames);
}
