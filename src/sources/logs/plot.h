/* The plot at the top of ms_print's output, which is often all that people paste. */
#pragma once

#include "sources/logs/reader.h"

struct mw_plot {
    uint64_t unit; /* in bytes, from the line above the plot; 0 if that was not seen */
    uint64_t peak;
    MW_VEC(char *) rows;   /* from the top */
    size_t width;          /* 0 until the axis has been seen */
    struct mw_slice clock; /* Massif's time unit: i, ms or B */
    double time_unit;
    double end_time;
    bool is_open;
};

/* Whether the line is the top row of a plot. */
bool mw_plot_starts(const char *line, struct mw_match *ret);
bool mw_plot_read(struct mw_plot *plot, const char *line);

/* A tick for each column. `time_scale` converts Massif's time unit to the model's. */
mw_timeline mw_plot_timeline(const struct mw_plot *plot, uint64_t time_scale);
void mw_plot_deinit(struct mw_plot *plot);
