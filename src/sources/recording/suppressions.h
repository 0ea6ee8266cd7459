/* Valgrind's suppressions and LeakSanitizer's: records that the user has asked not to see. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "catalog/checkers.h"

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

/* Takes what matches out of the records and the totals. Frames need their symbols. */
void mw_suppress(mw_suppressions *list, const struct mw_stacks *stacks, struct mw_check *check);
