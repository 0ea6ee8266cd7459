/* Valgrind's suppressions and LeakSanitizer's: records that the user has asked not to see. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "model/check.h"

enum mw_frame_test { MW_ANY_FRAMES, MW_IN_FUNCTION, MW_IN_OBJECT, MW_AT_SOURCE, MW_IN_ANY_NAME };

struct mw_frame_pattern {
    enum mw_frame_test test;
    char *glob;              /* a shell pattern */
    uint32_t line;           /* 0 for any */
    MW_VEC(uint8_t) answers; /* by frame: 0 until asked, then 1 for no and 2 for yes */
};

struct mw_suppression {
    char *kind;          /* "Leak", "Free", "Addr4", ... */
    unsigned leak_kinds; /* a bit for each */
    bool sees_python;    /* otherwise those frames are passed over, as Valgrind has none */
    MW_VEC(struct mw_frame_pattern) frames;
};

typedef MW_VEC(struct mw_suppression) mw_suppressions;

/* Adds to the list. `name` is for messages. */
MW_MUST_CHECK struct mw_error *mw_suppressions_parse(const char *name, const char *text,
                                                     mw_suppressions *list);
void mw_suppressions_deinit(mw_suppressions *list);

/* "definite,possible", "all" or "none". */
MW_MUST_CHECK bool mw_parse_leak_kinds(const char *text, unsigned *ret);
const char *mw_leak_kind_word(enum mw_leak_kind kind);

/* The kind of suppression for an error, without its width: "Free", "Addr". */
const char *mw_suppression_kind(const struct mw_misuse *misuse);

/* Of a function with several names, the one that Valgrind shows. NULL if it has none. */
const char *mw_valgrinds_name(const struct mw_frame *frame);

/* Takes what matches out of the records and the totals. Frames need their symbols. */
void mw_suppress(mw_suppressions *list, const struct mw_stacks *stacks, struct mw_check *check);

/* One function has several symbols: with a version and without, and as either kind of constructor
 * or destructor. Returns a pattern for them all, which the caller frees. */
char *mw_symbol_pattern(const char *symbol);
