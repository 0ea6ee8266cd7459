/* What a reader of one format implements, and what it can call.
 *
 * Each rank or container in a log is a stream with its own state in every reader, so lines that
 * are interleaved do not mix. */
#pragma once

#include "base/text.h"
#include "model/evidence.h"
#include "sources/logs/tidy.h"
#include "sources/logs/traceback.h"

enum { MW_DEEPEST_LOGGED_STACK = 4096, MW_MOST_RECORDS = 1000000 };

struct mw_log;

struct mw_stream {
    struct mw_log *log;
    struct mw_stacks *stacks;
    const char *label;
    uint64_t line_number; /* of the present line, in the file */
    uint64_t lines;       /* how many of its own have come; skipped ones count too */
    struct mw_traceback traceback;
};

struct mw_reader {
    const char *name;
    /* Strings of seven bytes or more. Only text near one of them is read at all. */
    const char *const *signs;
    size_t lead; /* how many bytes before a sign may matter, if more than a line or two */
    /* Patterns for the starts of its lines, which tell them from the rest of a wrapped line. */
    const char *const *openers;
    size_t state_size; /* the state starts zeroed */

    /* Returns whether the line is its own. If so, later readers do not see it. */
    bool (*read)(void *state, struct mw_stream *stream, const char *line);
    void (*finish)(void *state, struct mw_stream *stream);
};

extern const struct mw_reader mw_bfc_reader, mw_gdb_reader, mw_kernel_reader, mw_massif_reader,
    mw_memcheck_reader, mw_memcheck_xml_reader, mw_ms_print_reader, mw_sanitizer_reader,
    mw_torch_reader;

/* A new event, which stays where it is until all readers have finished. One that is left without
 * any evidence is dropped. Returns NULL once the log has had too many. */
struct mw_process *mw_stream_begin(struct mw_stream *stream, const char *format);

static inline const char *mw_stream_intern(struct mw_stream *stream, struct mw_slice slice)
{
    return mw_intern_bytes(stream->stacks, slice.start, slice.length);
}

/* Demangles it if need be. Leaves the frame without a name for "??" and the like. */
void mw_name_frame(struct mw_stacks *stacks, struct mw_slice function, struct mw_frame *frame);

/* Adds a frame at the outer end, unless the stack is already at its limit. */
void mw_add_logged_frame(struct mw_stacks *stacks, const struct mw_frame *frame,
                         mw_frame_list *frames);

/* Empties the list. */
mw_stack mw_take_stack(struct mw_stacks *stacks, mw_frame_list *frames);

/* Sets the command, and the program from its first word. */
void mw_set_command(struct mw_stacks *stacks, struct mw_process *process, struct mw_slice command);
