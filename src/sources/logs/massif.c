/* Massif's own file, massif.out. Each tree node states its number of children, so the tree can be
 * rebuilt even if the indentation was lost. */
#include "sources/logs/snapshots.h"

enum { HEADER_LINES = 4 };

struct state {
    struct mw_snapshots snapshots;
    const char *command;
    uint64_t command_line;
    uint64_t number;
    uint64_t time;
    uint64_t total;
    bool has_figures; /* `time` and `total` are of a snapshot that is not yet added */
    uint64_t children_left[MW_DEEPEST_NODE + 1];
    size_t depth;
};

static void end_figures(struct state *state)
{
    if (state->has_figures)
        mw_snapshots_add(&state->snapshots, state->time, state->total);
    state->has_figures = false;
}

static void finish(struct state *state, MW_UNUSED struct mw_stream *stream)
{
    end_figures(state);
    mw_snapshots_close(&state->snapshots, &(mw_timeline){0});
}

static bool read_header(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    if (mw_seek(line, "cmd: %s", &match)) {
        state->command = mw_stream_intern(stream, match.texts[0]);
        state->command_line = stream->lines;
    }
    if (!mw_seek(line, "time_unit: %w%$", &match))
        return false;
    finish(state, stream);
    if (!mw_snapshots_open(&state->snapshots, stream))
        return true;
    mw_snapshots_set_unit(&state->snapshots, match.texts[0]);
    if (stream->lines - state->command_line <= HEADER_LINES)
        mw_set_command(stream->stacks, state->snapshots.process, state->command);
    return true;
}

static bool read_node(struct state *state, const char *line)
{
    struct mw_match match;
    if (!state->snapshots.process || !mw_seek(line, "n%n: %n ", &match))
        return false;
    end_figures(state);
    if (*match.end == '(')
        state->depth = 0;
    while (state->depth && !state->children_left[state->depth - 1])
        state->depth--;
    if (!state->depth && *match.end != '(')
        return true; /* its root is missing */
    mw_snapshots_add_node(&state->snapshots, state->depth, match.numbers[1], match.end);
    if (state->depth <= MW_DEEPEST_NODE) {
        if (state->depth)
            state->children_left[state->depth - 1]--;
        state->children_left[state->depth++] = match.numbers[0];
    }
    return true;
}

static bool read_line(struct state *state, struct mw_stream *stream, const char *line)
{
    uint64_t value;
    if (mw_seek_number(line, "snapshot=%n%$", &value)) {
        end_figures(state);
        if (value < state->number && state->snapshots.ticks.count) /* another file starts */
            finish(state, stream);
        state->number = value;
    } else if (mw_seek_number(line, "mem_heap_B=%n", &value)) {
        end_figures(state);
        state->has_figures = mw_snapshots_open(&state->snapshots, stream);
        state->total = value;
    } else if (mw_seek_number(line, "mem_heap_extra_B=%n", &value) ||
               mw_seek_number(line, "mem_stacks_B=%n", &value)) {
        state->total += value;
    } else if (mw_seek_number(line, "time=%n%$", &value)) {
        end_figures(state);
        state->time = value;
        return state->snapshots.process;
    } else {
        return read_node(state, line) || read_header(state, stream, line);
    }
    return true;
}

const struct mw_reader mw_massif_reader = {
    .name = "Massif",
    .keywords = MW_PATTERNS("mem_heap_B", "time_unit:"),
    .line_starts = MW_PATTERNS("n%n: %n", "#-----",
                               "snapshot=", "time=", "mem_%w=", "heap_tree=", "cmd:", "time_unit:"),
    .lookbehind = 2048,
    .state_size = sizeof(struct state),
    .read = read_line,
    .finish = finish,
};
