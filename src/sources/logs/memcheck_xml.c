/* Memcheck's XML, parsed by Expat. The parser is first fed a made-up root element, so that it
 * accepts a fragment and the log cannot declare a DTD. After a syntax error, parsing restarts at
 * the next record. */
#include <expat.h>

#include "sources/logs/valgrind.h"

enum { DEEPEST = 64, LONGEST_TEXT = 64 << 10, TAG_DISTANCE = 100 };

struct state {
    struct mw_stream *stream;
    XML_Parser parser; /* NULL between documents */
    uint64_t last_line;
    size_t depth;
    struct mw_buffer text;
    struct mw_process *process;

    bool in_error;
    bool is_leak;
    uint64_t last_record;
    struct mw_leak leak;
    struct mw_misuse misuse;
    struct mw_pending_stack stack;
    struct mw_frame frame;
    const char *folder;
};

static void end_error(struct state *state)
{
    mw_pending_stack_end(&state->stack, state->stream->stacks);
    struct mw_check *check = state->process ? state->process->check : NULL;
    if (check && state->in_error && check->leaks.count + check->misuses.count < MW_MOST_RECORDS) {
        if (state->is_leak)
            mw_vec_push(&check->leaks, state->leak);
        else if (state->misuse.kind)
            mw_vec_push(&check->misuses, state->misuse);
    }
    state->in_error = state->is_leak = false;
    state->misuse = (struct mw_misuse){0};
}

static void end_parser(struct state *state)
{
    end_error(state);
    if (state->parser)
        XML_ParserFree(state->parser);
    state->parser = NULL;
}

static void end_document(struct state *state)
{
    end_parser(state);
    struct mw_check *check = state->process ? state->process->check : NULL;
    if (check && (check->leaks.count || check->finished))
        mw_check_sum(check, false); /* the XML has no summary */
    state->process = NULL;
    state->last_record = 0;
}

static void XMLCALL on_start(void *opaque, const char *name, MW_UNUSED const char **attributes)
{
    struct state *state = opaque;
    mw_buffer_resize(&state->text, 0);
    if (++state->depth > DEEPEST) {
        XML_StopParser(state->parser, XML_FALSE);
    } else if (mw_equal(name, "error")) {
        end_error(state);
        state->in_error = true;
    } else if (mw_equal(name, "frame")) {
        state->frame = (struct mw_frame){.is_absolute = true};
        state->folder = NULL;
    }
}

static void XMLCALL on_text(void *opaque, const char *text, int size)
{
    struct state *state = opaque;
    if (state->text.size < LONGEST_TEXT)
        mw_buffer_add(&state->text, text, (size_t)size);
}

static void end_in_frame(struct state *state, const char *name, struct mw_slice text)
{
    struct mw_stream *stream = state->stream;
    struct mw_frame *frame = &state->frame;
    if (mw_equal(name, "ip")) {
        frame->address = strtoull(text.start, NULL, 16);
    } else if (mw_equal(name, "obj")) {
        frame->module = mw_stream_intern(stream, text);
    } else if (mw_equal(name, "fn")) {
        mw_name_frame(stream->stacks, text, frame);
    } else if (mw_equal(name, "dir")) {
        state->folder = mw_stream_intern(stream, text);
    } else if (mw_equal(name, "file")) {
        frame->file = mw_intern_format(stream->stacks, "%s%s%.*s", state->folder ?: "",
                                       state->folder ? "/" : "", (int)text.length, text.start);
    } else if (mw_equal(name, "line")) {
        frame->line = (uint32_t)strtoul(text.start, NULL, 10);
    } else if (mw_equal(name, "frame")) {
        mw_add_logged_frame(stream->stacks, frame, &state->stack.frames);
    } else if (mw_equal(name, "stack")) {
        mw_pending_stack_end(&state->stack, state->stream->stacks);
    }
}

static void end_in_error(struct state *state, const char *name, struct mw_slice slice)
{
    struct mw_stacks *stacks = state->stream->stacks;
    const char *text = slice.start;
    const bool has_heading = state->is_leak || state->misuse.kind;
    if (mw_equal(name, "error")) {
        end_error(state);
    } else if (!mw_equal(name, "what") && !mw_equal(name, "auxwhat") && !mw_equal(name, "text")) {
        end_in_frame(state, name, slice);
    } else if (has_heading) {
        state->stack.target = mw_memcheck_remark(stacks, text, &state->misuse);
    } else if ((state->is_leak = mw_memcheck_leak(text, &state->leak))) {
        state->stack.target = &state->leak.stack;
        uint64_t record =
            0; /* the numbers restart with a second search, which replaces the first */
        if (mw_seek_number(text, "in loss record %n", &record) && record <= state->last_record &&
            state->process->check)
            state->process->check->leaks.count = 0;
        state->last_record = record;
    } else {
        if (!mw_memcheck_error(stacks, text, &state->misuse))
            state->misuse = (struct mw_misuse){"other", mw_intern(stacks, text) ?: "?", .times = 1};
        state->stack.target = &state->misuse.stack;
    }
}

static void end_in_document(struct state *state, const char *name, struct mw_slice text)
{
    struct mw_process *process = state->process;
    struct mw_match match;
    if (mw_equal(name, "pid")) {
        process->pid = (uint32_t)strtoul(text.start, NULL, 10);
    } else if (mw_equal(name, "line") && mw_scan(text.start, "Command: %s", &match)) {
        mw_set_command(state->stream->stacks, process,
                       mw_stream_intern(state->stream, match.texts[0]));
    } else if (mw_equal(name, "signo")) {
        process->ending = MW_SIGNALED;
        process->end_code = (uint32_t)strtoul(text.start, NULL, 10);
    } else if (mw_equal(name, "errorcounts")) {
        process->check->finished = true;
    } else if (mw_equal(name, "protocoltool") && !mw_slice_is(text, "memcheck")) {
        mw_check_destroy(process->check);
        process->check = NULL;
    }
}

static void XMLCALL on_end(void *opaque, const char *name)
{
    struct state *state = opaque;
    const char *start = mw_buffer_text(&state->text);
    const struct mw_slice text = mw_slice_between(start, start + state->text.size);
    if (state->in_error)
        end_in_error(state, name, text);
    else if (state->process->check)
        end_in_document(state, name, text);
    mw_buffer_resize(&state->text, 0);
    state->depth--;
}

static bool begin_parser(struct state *state)
{
    if (!state->process) {
        state->stream->format = MW_MEMCHECK;
        if (!(state->process = mw_stream_begin(state->stream)))
            return false;
        state->process->check = mw_check_create();
    }
    state->parser = mw_must_have(XML_ParserCreate("UTF-8"));
    state->depth = 0;
    XML_SetUserData(state->parser, state);
    XML_SetElementHandler(state->parser, on_start, on_end);
    XML_SetCharacterDataHandler(state->parser, on_text);
    return XML_Parse(state->parser, "<log>", 5, XML_FALSE) == XML_STATUS_OK;
}

static bool read_line(struct state *state, struct mw_stream *stream, const char *line)
{
    state->stream = stream;
    const char *root = strstr(line, "<valgrindoutput>");
    if (root)
        end_document(state);
    else if (stream->lines - state->last_line > TAG_DISTANCE)
        end_parser(state);
    if (!state->parser) {
        /* Other XML has <error> too, so the first record is recognised by its <unique>. */
        const char *record = strstr(line, state->process ? "<error>" : "<unique>0x");
        if (!(line = root ?: record) || !begin_parser(state))
            return false;
        if (line[1] == 'u')
            XML_Parse(state->parser, "<error>", 7, XML_FALSE);
    }
    const char *tag =
        strstr(line, "]]>") && !strstr(line, "<![") ? strstr(line, "]]>") : strchr(line, '<');
    if (!tag)
        return false;
    /* Text before the tag is a log prefix, unless it continues an element's text. */
    const char *start =
        tag[1] == '/' && state->text.size && *mw_skip_blanks(state->text.bytes) ? line : tag;
    mw_autobuffer valid = {0};
    mw_buffer_add_utf8(&valid, start, strlen(start));
    state->last_line = stream->lines;
    if (strstr(line, "</valgrindoutput>") && state->process->check)
        state->process->check->finished = true;
    if (XML_Parse(state->parser, valid.bytes, (int)valid.size, XML_FALSE) != XML_STATUS_OK ||
        state->depth < 1 || strstr(line, "</valgrindoutput>"))
        end_parser(state);
    return true;
}

static void finish(struct state *state, struct mw_stream *stream)
{
    state->stream = stream;
    end_document(state);
    mw_buffer_deinit(&state->text);
    mw_vec_deinit(&state->stack.frames);
}

const struct mw_reader mw_memcheck_xml_reader = {
    .name = "Memcheck XML",
    .keywords = MW_PATTERNS("valgrindoutput", "<unique>0x"),
    .line_starts =
        MW_PATTERNS("<%w>%s</%w>%$", "<frame>", "</frame>", "<stack>", "</stack>", "<fn>", "<obj>",
                    "<dir>", "<text>", "<error>", "</error>", "</xwhat>"),
    .state_size = sizeof(struct state),
    .read = read_line,
    .finish = finish,
};
