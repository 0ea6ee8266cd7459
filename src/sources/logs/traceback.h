/* The Python, Elixir or Julia traceback that goes with a failed allocation. Python prints it before
 * the error's message and the others after; an allocator's own dump comes before them all. */
#pragma once

#include "model/failure.h"

struct mw_stream;

struct mw_traceback {
    mw_frame_list frames; /* as printed */
    enum mw_language language;
    uint64_t last_line;         /* of the stream: that of the last frame */
    bool is_over;               /* its exception has been named */
    const char *function;       /* of a Julia frame whose file is still to come */
    struct mw_frame cell;       /* of a notebook's frame whose line is still to come */
    struct mw_failure *failure; /* one that has no stack yet */
    uint64_t failure_line;
};

#define MW_TRACEBACK_SIGN "(most recent call last)"

extern const char *const mw_traceback_openers[];

/* Sees every line, before the readers do. Returns whether it is a heading or a frame. */
bool mw_traceback_read(struct mw_stream *stream, const char *line);
void mw_traceback_finish(struct mw_stream *stream);

/* The present line tells of this failure. If it is an exception's message, a Python traceback just
 * before it is the failure's; otherwise one that follows may be. */
void mw_traceback_attach(struct mw_stream *stream, struct mw_failure *failure, bool is_exception);
