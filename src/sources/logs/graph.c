#include "sources/logs/graph.h"

enum { MOST_ROWS = 1000, MOST_COLUMNS = 1000 };

#define MARKS " :@#.,"

bool mw_graph_starts(const char *line, struct mw_match *ret)
{
    return mw_seek(line, "%f ^", ret) && !ret->end[strspn(ret->end, MARKS)] &&
           strpbrk(ret->end, ":@#");
}

/* 1024 to the power that a letter such as the G of "GB" or "Gi" stands for. */
static double scale_of(const char *unit)
{
    static const char letters[] = "KMGTPE";
    const char *letter = unit[0] && unit[1] ? strchr(letters, TOUPPER(*unit)) : NULL;
    return letter ? (double)(UINT64_C(1) << 10 * (letter - letters + 1)) : 1;
}

static void read_axis(struct mw_graph *graph, const char *axis)
{
    graph->width = mw_min(strspn(axis, "-") + 1, MOST_COLUMNS);
    const char *unit = axis + strspn(axis, "->");
    const char *clock = mw_ends_with(unit, "i") ? "i" : mw_ends_with(unit, "B") ? "B" : "ms";
    graph->clock = (struct mw_slice){clock, strlen(clock)};
    graph->time_unit = *clock != 'm'          ? scale_of(unit)
                       : mw_equal(unit, "s")  ? 1e3
                       : mw_equal(unit, "ks") ? 1e6
                       : mw_equal(unit, "Ms") ? 1e9
                                              : 1;
}

bool mw_graph_read(struct mw_graph *graph, const char *line)
{
    struct mw_match match;
    const char *bar = strchr(line, '|');
    if (mw_graph_starts(line, &match)) {
        graph->peak = (uint64_t)((double)match.numbers[0] / 1000 * (double)graph->unit);
        graph->is_open = true;
        mw_vec_push(&graph->rows, mw_format("%.*s", MOST_COLUMNS, match.end));
    } else if (!graph->is_open) {
        const char *word = strrchr(line, ' ') ? strrchr(line, ' ') + 1 : line;
        graph->unit =
            mw_matches_any(word, MW_PATTERNS("B", "[KkMGT]B")) ? (uint64_t)scale_of(word) : 0;
        return false;
    } else if (graph->width) {
        if (mw_seek(line, "0 %f%$", &match))
            graph->end_time = (double)match.numbers[0] / 1000 * graph->time_unit;
        graph->is_open = false;
        return graph->end_time > 0;
    } else if (mw_seek(line, "0 +-", &match)) {
        read_axis(graph, match.end - 1);
    } else if (bar && !bar[1 + strspn(bar + 1, MARKS)] && graph->rows.count < MOST_ROWS) {
        mw_vec_push(&graph->rows, mw_format("%.*s", MOST_COLUMNS, bar + 1));
    } else {
        return graph->is_open = false;
    }
    return true;
}

static size_t peak_column(const char *row)
{
    return strchr(row, '#') ? (size_t)(strchr(row, '#') - row) : 0;
}

/* HTML collapses runs of spaces, which moves the marks to the left. The peak's column of "#" is
 * vertical in the original, so it shows how far to move each row back. */
static void find_heights(const struct mw_graph *graph, size_t heights[static MOST_COLUMNS])
{
    size_t anchor = 0;
    bool is_shrunk = true;
    mw_vec_each (row, &graph->rows) {
        anchor = mw_max(anchor, peak_column(*row));
        is_shrunk &= !strstr(*row, "  ");
    }
    mw_vec_each (row, &graph->rows) {
        const size_t shift = !is_shrunk          ? 0
                             : strchr(*row, '#') ? anchor - peak_column(*row)
                                                 : anchor;
        const size_t height = (size_t)(mw_vec_last(&graph->rows) - row) + 1;
        for (size_t at = 0; (*row)[at] && at + shift < MOST_COLUMNS; at++)
            if ((*row)[at] != ' ')
                heights[at + shift] = mw_max(heights[at + shift], height);
    }
}

mw_timeline mw_graph_timeline(const struct mw_graph *graph, uint64_t time_scale)
{
    enum { USUAL_ROWS = 20, USUAL_WIDTH = 72 };
    mw_timeline ticks = {0};
    if (!graph->peak)
        return ticks;
    size_t heights[MOST_COLUMNS] = {0};
    find_heights(graph, heights);
    const size_t lost_rows = graph->width ? 0 : USUAL_ROWS - mw_min(graph->rows.count, USUAL_ROWS);
    const size_t width = graph->width ?: USUAL_WIDTH;
    const double end_time = mw_min(graph->end_time * (double)time_scale, 1e18);
    size_t used = width;
    while (used > 1 && !heights[used - 1])
        used--;
    used += width - used > 2 ? width - used : 0; /* over 2 empty columns at the end are real */
    for (size_t at = 0; at < used; at++) {
        const double level = heights[at] ? (double)(heights[at] + lost_rows) : 0;
        const uint64_t bytes =
            (uint64_t)((double)graph->peak * level / (double)(graph->rows.count + lost_rows));
        const double time =
            end_time > 0 ? end_time * (double)at / (double)mw_max(used - 1, 1) : (double)at;
        /* A single empty column only means that no snapshot fell there, so skip it. */
        if (bytes || !at || at + 1 == used || !heights[at + 1])
            mw_vec_push(&ticks, {(uint64_t)time, bytes, bytes});
    }
    return ticks;
}

void mw_graph_deinit(struct mw_graph *graph)
{
    mw_vec_each (row, &graph->rows)
        free(*row);
    mw_vec_deinit(&graph->rows);
    *graph = (struct mw_graph){0};
}
