/* Undoes what has happened to a log on its way to us, in three steps:
 *
 *     undress   JSON envelopes, colours, odd spaces, quoting, table bars, a pager's prompts
 *     unwrap    lines that were broken at a margin
 *     prefix    times, levels, ranks, container names, line numbers
 */
#pragma once

#include "base/buffer.h"
#include "sources/logs/scan.h"

struct mw_line {
    const char *text;      /* with the indentation that follows its prefix */
    struct mw_slice label; /* the rank or container that wrote it */
    uint64_t number;       /* in the file */
};

/* The lines of a block, back to back, each with a terminator. */
struct mw_rough_lines {
    struct mw_buffer text;
    MW_VEC(struct mw_rough_line {
        size_t offset;
        uint64_t number;
        bool opens; /* it cannot be the rest of the line before */
    })
    all;
    bool is_quoted;              /* any so far */
    struct mw_buffer unfinished; /* the start of a line that Docker has split */
};

/* Replaces the lines. `number` is that of the first. */
void mw_undress(const char *block, size_t size, uint64_t number, struct mw_rough_lines *lines);

/* Cuts the bars off a row of a table. Any other line stays as it is. */
char *mw_drop_bars(char *text);

struct mw_wrapping {
    size_t width; /* 0 if the lines are whole */
    bool at_words;
};

struct mw_wrapping mw_wrapping_guess(const struct mw_rough_lines *lines);

/* What stood between a line and the next before they were parted: "" or " ". NULL if they are
 * separate lines. */
const char *mw_wrapping_joint(struct mw_wrapping wrapping, const char *line, const char *next);

struct mw_prefix {
    const char *rest;
    struct mw_slice label;
    bool is_certain; /* it has a part that the middle of a sentence would not */
};

/* A number at the start of a line is a prefix only if most lines have one. */
enum mw_numbering { MW_UNNUMBERED, MW_LINE_NUMBERS, MW_LINE_NUMBERS_WITH_BARS, MW_RANK_NUMBERS };

enum mw_numbering mw_numbering_guess(const struct mw_rough_lines *lines);
struct mw_prefix mw_prefix_of(const char *text, enum mw_numbering numbering);

struct mw_tidier {
    /* Whether a line, past its prefix, is one that some format has. */
    bool (*opens)(const char *text);
    void (*emit)(void *context, const struct mw_line *line);
    void *context;

    struct mw_rough_lines lines;
    enum mw_numbering numbering;
    bool has_pending;
    struct mw_buffer pending; /* the last line, which the next may continue */
    size_t last_piece;
    uint64_t pending_number;
};

/* A block is whole lines. */
void mw_tidy(struct mw_tidier *tidier, const char *block, size_t size, uint64_t number);
void mw_tidier_flush(struct mw_tidier *tidier);
void mw_tidier_deinit(struct mw_tidier *tidier);
