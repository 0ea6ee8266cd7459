/* Text for a terminal, and the parts that the text format is made of. Whatever is written through
 * a page has its control characters escaped, so a name can never act on the terminal. */
#pragma once

#include "evidence/places.h"
#include "render/render.h"

enum mw_style {
    MW_PLAIN,
    MW_BOLD,
    MW_DIM,
    MW_WARNING,
    MW_SERIES, /* and the next three: the largest places, alike in the table and the chart */
};

enum { MW_SERIES_COUNT = 4, MW_SCREEN_LINES = 24 };

struct mw_page {
    const struct mw_view *view;
    const struct mw_blame *blame;
    struct mw_buffer *out;
    size_t column;
    size_t lines;
    MW_VEC(const struct mw_finding *) left_over; /* what the first screen had no room for */
};

void mw_page_write(struct mw_page *page, enum mw_style style, const char *format, ...)
    MW_PRINTF(3, 4);
void mw_page_newline(struct mw_page *page);
void mw_page_heading(struct mw_page *page, const char *heading);

/* Leaves `reserved` columns of the line free, by cutting the middle out of the text. */
void mw_page_fit(struct mw_page *page, enum mw_style style, const char *text, size_t reserved);

/* For a line of source, whose start says the most: cuts the end to keep `out` within `room`. */
void mw_add_start(struct mw_buffer *out, const char *text, size_t room);

/* Wraps at spaces, from the current column on, and ends the line. */
void mw_page_paragraph(struct mw_page *page, enum mw_style style, size_t indent, const char *text);

/* A place's name and location. */
void mw_page_place(struct mw_page *page, mw_frame_id frame, size_t reserved);

/* "Heap" for heap: a domain's name at the start of a line. */
const char *mw_domain_title(const struct mw_domain *domain);
const char *mw_moment_phrase(const struct mw_process *process, enum mw_moment moment);

/* The domains of a process that deserve a section, the most important first. */
enum { MW_MOST_SECTIONS = 2 };
size_t mw_choose_domains(const struct mw_page *page, const struct mw_process *process,
                         const struct mw_domain *ret[static MW_MOST_SECTIONS]);

void mw_page_summary(struct mw_page *page, const char *footer);
void mw_page_finding(struct mw_page *page, const struct mw_finding *finding);
void mw_page_chart(struct mw_page *page, const struct mw_process *process,
                   const struct mw_domain *domain);

/* These end by the given line, and leave over what does not fit. */
void mw_page_verdict(struct mw_page *page, const struct mw_process *process, size_t last_line);
void mw_page_findings(struct mw_page *page, const struct mw_process *process, bool gaps,
                      size_t last_line);

void mw_page_residency(struct mw_page *page, const struct mw_residency *residency);
void mw_page_event(struct mw_page *page, const struct mw_process *process); /* "#2, line 130" */
void mw_page_stack(struct mw_page *page, mw_stack stack, size_t indent);
void mw_page_oom(struct mw_page *page, const struct mw_oom *oom);
void mw_page_pool(struct mw_page *page, const struct mw_process *process,
                  const struct mw_domain *domain);
void mw_page_kill(struct mw_page *page, const struct mw_process *process);
void mw_page_heap_summary(struct mw_page *page, const struct mw_process *process);
void mw_page_check(struct mw_page *page, const struct mw_check *check);

/* Also those of the other processes, unless one was chosen or they are events in a log. */
void mw_page_threads(struct mw_page *page, const struct mw_process *process);
