/* Finds the Python, Elixir or Julia traceback of a failure. Python prints it before the error
 * message and the others after. An allocator's own dump comes before both. */
#pragma once

#include "model/failure.h"
#include "sources/logs/frames.h"

struct mw_traceback {
    struct mw_stacks *stacks;
    uint64_t line; /* the current one; this and the two below count the lines of the stream */
    mw_frame_list frames; /* in the order printed */
    enum mw_language language;
    uint64_t last_line;         /* where the latest frame was */
    bool is_over;               /* it ended in an exception that is not about memory */
    const char *function;       /* of a Julia frame whose file is still to come */
    struct mw_frame cell;       /* of a notebook's frame whose line is still to come */
    struct mw_failure *failure; /* the latest failure, if it still has no stack */
    uint64_t failure_line;
};

#define MW_TRACEBACK_KEYWORD "(most recent call last)"

extern const char *const mw_traceback_line_starts[];

/* Gets every line, before the readers. Returns whether it is a traceback's heading or frame. */
bool mw_traceback_read(struct mw_traceback *traceback, const char *line, uint64_t position);
void mw_traceback_finish(struct mw_traceback *traceback);

/* Says that the current line is about `failure`. If it is an exception's message, the failure takes
 * a Python traceback just before it. If it still has no stack, it takes the next traceback. */
void mw_traceback_attach(struct mw_traceback *traceback, struct mw_failure *failure,
                         bool is_exception);
