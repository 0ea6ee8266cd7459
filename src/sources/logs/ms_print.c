/* ms_print's output: a plot, and then tables of snapshots with a call tree under some. */
#include <assert.h>

#include "sources/logs/plot.h"
#include "sources/logs/snapshots.h"

enum { HEADER_LINES = 4 };

struct open_node {
    uint64_t bytes_left; /* for the children still to come */
    size_t column;
    size_t bars;
};

struct state {
    struct mw_snapshots snapshots;
    struct mw_plot plot;
    const char *command;
    uint64_t command_line;
    uint64_t announced; /* the number of snapshots that the header states */
    uint64_t last_time;
    struct open_node path[MW_DEEPEST_NODE + 1]; /* from the root */
    size_t depth;
    bool is_indented;
};

static void finish(struct state *state, struct mw_stream *stream)
{
    struct mw_process *process = state->snapshots.process;
    const size_t rows = state->snapshots.ticks.count;
    mw_autovec mw_timeline graph_ticks = {0};
    if (process && (!state->announced || rows < state->announced)) {
        if (!rows && state->plot.clock.length)
            mw_snapshots_set_unit(&state->snapshots, state->plot.clock);
        graph_ticks =
            mw_plot_timeline(&state->plot, process->clock == MW_NANOSECONDS ? MW_MILLISECOND : 1);
    }
    if (process && rows && rows < state->announced)
        mw_process_gap(stream->stacks, process, NULL, "The tables have %s of the %s snapshots%s.",
                       mw_count(rows), mw_count(state->announced),
                       graph_ticks.count ? "; the rest is read from the graph" : "");
    else if (process && rows && !graph_ticks.count && state->snapshots.ticks.items[0].time)
        mw_process_gap(stream->stacks, process, NULL,
                       "Only %s snapshot%s shown, so the true peak may be higher.", mw_count(rows),
                       rows == 1 ? " is" : "s are");
    mw_snapshots_close(&state->snapshots, &graph_ticks);
    mw_plot_deinit(&state->plot);
    state->announced = state->last_time = state->depth = 0;
}

/* A table row ends in five numbers: the time, the total, and three parts that add up to it. */
static bool read_row(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    if (!mw_seek(line, "%n %n %n %n %n%$", &match))
        return false;
    const uint64_t *numbers = match.numbers;
    if (numbers[1] != numbers[2] + numbers[3] + numbers[4] ||
        (!state->snapshots.process && (numbers[1] < 1000 || !strchr(match.start, ','))))
        return false;
    if (numbers[0] < state->last_time) /* another run starts */
        finish(state, stream);
    if (mw_snapshots_open(&state->snapshots, stream))
        mw_snapshots_add(&state->snapshots, numbers[0], numbers[1]);
    state->last_time = numbers[0];
    state->depth = 0;
    return true;
}

/* Finds the parent by indentation. If that was lost, the parent is the innermost open node that
 * has enough bytes left and fits the number of "|" bars, which mark siblings still to come. */
static size_t depth_of(const struct state *state, const struct open_node *node)
{
    size_t depth = state->depth;
    for (; depth > 1; depth--) {
        const struct open_node *parent = &state->path[depth - 1];
        const bool has_siblings = parent[-1].bytes_left > 0;
        const bool has_room = parent->bytes_left && parent->bytes_left >= node->bytes_left;
        if (state->is_indented ? parent->column < node->column
                               : has_room && node->bars >= parent->bars + has_siblings)
            break;
    }
    return depth;
}

static bool read_node(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    if (!mw_seek(line, "%f%% (%nB) ", &match))
        return false;
    const uint64_t bytes = match.numbers[1];
    const bool is_root = *match.end == '(';
    if (!is_root && !mw_scan_any(match.end, MW_PATTERNS("0x%x:", "in %n"), NULL))
        return false;
    if (!mw_snapshots_open(&state->snapshots, stream))
        return true;
    if (is_root || !state->depth) {
        /* The snapshot's row may be missing, but its total follows from any percentage. */
        const uint64_t total =
            match.numbers[0]
                ? (uint64_t)mw_min((double)bytes * 1e5 / (double)match.numbers[0], 1e18)
                : bytes;
        if (!state->snapshots.ticks.count || state->depth)
            mw_snapshots_add(&state->snapshots, 1, total);
        mw_snapshots_add_node(&state->snapshots, 0, is_root ? bytes : total, "");
        state->path[0] = (struct open_node){is_root ? bytes : total};
        state->depth = 1;
        if (is_root)
            return true;
    }
    struct open_node node = {bytes};
    for (const char *at = match.start; at > line && strchr("->| \t", at[-1]); at--) {
        node.column++;
        node.bars += at[-1] == '|';
    }
    state->is_indented |= node.bars && strstr(line, "|  ") && strstr(line, "|  ") < match.start;
    const size_t depth = depth_of(state, &node);
    assert(depth >= 1 && depth <= mw_countof(state->path));
    state->path[depth - 1].bytes_left -= mw_min(state->path[depth - 1].bytes_left, bytes);
    mw_snapshots_add_node(&state->snapshots, depth, bytes, match.end);
    state->depth = depth;
    if (depth <= MW_DEEPEST_NODE && *match.end == '0')
        state->path[state->depth++] = node;
    return true;
}

static bool read_header(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    if (mw_seek(line, "Command: %s", &match)) {
        state->command = mw_stream_intern(stream, match.texts[0]);
        state->command_line = stream->lines;
        return false;
    }
    if (mw_seek(line, "Massif arguments:", NULL)) {
        finish(state, stream);
        if (mw_snapshots_open(&state->snapshots, stream) &&
            stream->lines - state->command_line <= HEADER_LINES)
            mw_set_command(stream->stacks, state->snapshots.process, state->command);
    } else if (mw_seek(line, "time(%w) total(B)", &match)) {
        if (mw_snapshots_open(&state->snapshots, stream))
            mw_snapshots_set_unit(&state->snapshots, match.texts[0]);
    } else {
        return mw_seek_number(line, "Number of snapshots: %n", &state->announced);
    }
    return true;
}

static bool read_line(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_plot *plot = &state->plot;
    struct mw_match top;
    if (mw_plot_starts(line, &top)) {
        const uint64_t unit = plot->unit;
        if (plot->rows.count || state->snapshots.ticks.count)
            finish(state, stream);
        plot->unit = unit;
        mw_snapshots_open(&state->snapshots, stream);
    }
    return mw_plot_read(plot, line) || read_node(state, stream, line) ||
           read_row(state, stream, line) || read_header(state, stream, line);
}

const struct mw_reader mw_ms_print_reader = {
    .name = "ms_print",
    .keywords =
        MW_PATTERNS("useful-heap", "allocation functions)", "----------->", "Massif arguments"),
    .line_starts = MW_PATTERNS("|", "->%n", "%f%% (", "%n %n %n %n %n", "0 +-", "%f ^", "n time(",
                               "----------------------------------------", "Massif arguments",
                               "ms_print arguments", "Number of snapshots", "0 %f%$"),
    .lookbehind = 4096,
    .state_size = sizeof(struct state),
    .read = read_line,
    .finish = finish,
};
