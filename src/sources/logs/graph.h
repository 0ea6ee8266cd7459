/* The graph at the top of ms_print's output, which is often all that people paste. */
#pragma once

#include "sources/logs/reader.h"

struct mw_graph {
    uint64_t unit; /* from the line above the graph; 0 if that has not just been seen */
    uint64_t peak;
    MW_VEC(char *) rows; /* from the top */
    size_t width;        /* 0 until the axis has been seen */
    const char *clock;   /* Massif's name for it */
    double time_unit;
    double end_time;
    bool is_open;
};

/* Whether the line is the top row of a graph. */
bool mw_graph_starts(const char *line);
bool mw_graph_read(struct mw_graph *graph, const char *line);

/* A sample for each column. `time_scale` is the number of our units in one of Massif's. */
mw_timeline mw_graph_timeline(const struct mw_graph *graph, uint64_t time_scale);
void mw_graph_deinit(struct mw_graph *graph);
