/* The output formats. Each appends to a buffer, from a diagnosis. */
#pragma once

#include "analysis/difference.h"
#include "analysis/tree.h"
#include "verdict/diagnosis.h"

/* The part of the evidence that the user has asked to see. */
struct mw_view {
    const struct mw_diagnosis *diagnosis;
    const struct mw_evidence *evidence; /* the diagnosis's */
    const struct mw_process *process;   /* NULL for the format's default */
    const char *domain;                 /* likewise */
    struct mw_tree_options tree;

    size_t top;     /* how many sites JSON lists by each measure; 0 for all */
    unsigned width; /* of text, in columns */
    bool color;
};

static inline const struct mw_process *mw_shown_process(const struct mw_view *view)
{
    return view->process ?: view->diagnosis->focus;
}

/* The first screen alone, with `footer` as its last line unless that is NULL. */
void mw_render_summary(const struct mw_view *view, const char *footer, struct mw_buffer *out);

/* Not offered by --format: it needs linker symbols, which a finished recording lacks. */
void mw_render_suppressions(const struct mw_view *view, unsigned leak_kinds, struct mw_buffer *out);

void mw_render_text(const struct mw_view *view, struct mw_buffer *out);
void mw_render_json(const struct mw_view *view, struct mw_buffer *out);
void mw_render_massif(const struct mw_view *view, struct mw_buffer *out);
void mw_render_html(const struct mw_view *view, struct mw_buffer *out);
void mw_render_pprof(const struct mw_view *view, struct mw_buffer *out);
void mw_render_folded(const struct mw_view *view, struct mw_buffer *out);

void mw_render_difference(const struct mw_view *view, const struct mw_difference *difference,
                          struct mw_buffer *out);
void mw_render_difference_json(const struct mw_view *view, const struct mw_difference *difference,
                               struct mw_buffer *out);
