/* PyTorch's out-of-memory messages. The wording has changed with most releases:
 *
 *   1.0   Tried to allocate A (GPU 0; B total capacity; C already allocated; D free; E cached)
 *   1.4   ...; D free; [L allowed;] E reserved in total by PyTorch)
 *   2.1   Tried to allocate A. GPU 0 has a total capacity of B of which D is free. [Processes.]
 *         [L allowed;] Of the allocated memory C is allocated by PyTorch, and E is reserved ...
 *   cudaMallocAsync: "Allocation on device 0 would exceed allowed memory", and then a table.
 *
 * So a message is gathered whole, and each figure is looked for by the words beside it. */
#include "logs/reader.h"

enum { MOST_LINES = 24, MOST_NEIGHBOURS = 256, LONGEST_MESSAGE = 16 << 10 };

struct state {
    struct mw_process *process; /* whose message is being gathered */
    struct mw_buffer message;
    uint64_t first_line;
    bool is_error; /* without figures, it could be a title or a remark */
    struct mw_oom *previous;
};

static bool seek_any(const char *text, const char *const *patterns, uint64_t *ret)
{
    while (*patterns && !mw_seek_number(text, *patterns, ret))
        patterns++;
    return *patterns;
}

static void read_processes(const char *text, struct mw_oom *oom)
{
    mw_seek_number(text, " this process has %z memory in use", &oom->process_bytes);
    struct mw_match match = {.end = text};
    while (oom->neighbours.count < MOST_NEIGHBOURS &&
           mw_seek(match.end, " Process %n has %z memory in use", &match))
        if (match.numbers[1] <= oom->device_bytes) /* WSL gives nonsense */
            mw_vec_push(&oom->neighbours, {(uint32_t)match.numbers[0], NULL, match.numbers[1]});
    if (oom->process_bytes > oom->device_bytes)
        oom->process_bytes = MW_UNKNOWN;
    if (mw_known(oom->process_bytes) || !mw_known(oom->held_bytes))
        return;

    /* In a container the pids differ, so PyTorch lists itself as one of the others. */
    struct mw_neighbour *self = NULL;
    mw_vec_each (neighbour, &oom->neighbours)
        if (neighbour->bytes >= oom->held_bytes - oom->held_bytes / 100 &&
            (!self || neighbour->bytes < self->bytes))
            self = neighbour;
    if (self) {
        oom->process_bytes = self->bytes;
        *self = oom->neighbours.items[--oom->neighbours.count];
    }
}

static void read_figures(const char *text, struct mw_oom *oom)
{
    seek_any(text,
             MW_PATTERNS(" Tried to allocate %z", " tried to allocate %z",
                         " Tried to allocate more than %z", " Requested : %z"),
             &oom->requested_bytes);
    seek_any(text,
             MW_PATTERNS(" total capacity of %z", " total capacty of %z", "; %z total capacity",
                         " Device limit : %z"),
             &oom->device_bytes);
    seek_any(text, MW_PATTERNS(" which %z is free", "; %z free", " Free (according to %w): %z"),
             &oom->device_free_bytes);
    seek_any(text,
             MW_PATTERNS("%z is allocated by PyTorch", " memory %z is allocated",
                         "; %z already allocated", " Currently allocated : %z"),
             &oom->in_use_bytes);
    uint64_t idle;
    if (seek_any(text, MW_PATTERNS(" and %z is reserved", "; %z cached"), &idle) &&
        mw_known(oom->in_use_bytes))
        oom->held_bytes = oom->in_use_bytes + idle;
    mw_seek_number(text, "; %z reserved in total", &oom->held_bytes);
    read_processes(text, oom);

    /* A memory fraction is the limit only if the request ran into it. */
    uint64_t allowed = MW_UNKNOWN;
    seek_any(text, MW_PATTERNS("%z allowed;", " memory fraction) : %z"), &allowed);
    const uint64_t held = mw_known(oom->held_bytes) ? oom->held_bytes : oom->in_use_bytes;
    const bool ran_into = allowed < oom->device_bytes && mw_known(held) &&
                          mw_known(oom->requested_bytes) &&
                          held + oom->requested_bytes > allowed - allowed / 100;
    oom->limit_bytes = ran_into ? allowed : oom->device_bytes;
}

static bool is_repeat(const struct mw_oom *a, const struct mw_oom *b)
{
    return a->memory == b->memory && a->requested_bytes == b->requested_bytes &&
           a->in_use_bytes == b->in_use_bytes && a->device_free_bytes == b->device_free_bytes;
}

static void end_message(struct state *state, struct mw_stream *stream)
{
    struct mw_process *process = state->process;
    if (!process)
        return;
    state->process = NULL;
    struct mw_oom *oom = process->oom;
    const char *text = state->message.bytes;
    read_figures(text, oom);
    uint64_t device;
    if (mw_seek(text, "DefaultCPUAllocator", NULL)) {
        oom->supplier = MW_SYSTEM;
        oom->memory = "the host";
    } else if (seek_any(text, MW_PATTERNS("GPU %n", "on device %n"), &device)) {
        oom->memory = mw_intern_format(stream->stacks, "GPU %u", (unsigned)device);
    }

    struct mw_oom *previous = state->previous;
    if (previous && is_repeat(previous, oom)) {
        previous->times++;
        previous->stack = previous->stack ?: oom->stack;
    } else if (state->is_error || mw_known(oom->requested_bytes) || mw_known(oom->limit_bytes)) {
        state->previous = oom;
        return;
    }
    if (stream->traceback.failure == oom)
        stream->traceback.failure = NULL;
    mw_oom_destroy(oom);
    process->oom = NULL;
}

static const char *find_start(const char *line)
{
    static const char *const starts[] = {
        "CUDA out of memory",
        "HIP out of memory",
        "XPU out of memory",
        "out of memory. Tried to allocate",
        "CUDA error: out of memory",
        "HIP error: out of memory",
        "DefaultCPUAllocator:",
        "Allocation on device %n would exceed",
        "OutOfMemoryError: Allocation on device",
        "runtime error (2) : out of memory",
    };
    struct mw_match match;
    for (size_t i = 0; i < mw_countof(starts); i++)
        if (mw_seek(line, starts[i], &match))
            return match.start;
    return NULL;
}

static bool read_line(void *opaque, struct mw_stream *stream, const char *line)
{
    struct state *state = opaque;
    const char *start = find_start(line);
    if (start || stream->lines - state->first_line > MOST_LINES)
        end_message(state, stream);
    if (start && (state->process = mw_stream_begin(stream, mw_torch_reader.name))) {
        state->process->oom = mw_oom_create(MW_TORCH);
        mw_traceback_attach(stream, state->process->oom, true);
        mw_buffer_resize(&state->message, 0);
        state->first_line = stream->lines;
        state->is_error = strstr(line, "Error") || strstr(line, "error");
    }
    if (!state->process)
        return start;

    /* Joined without a space, a word that was split is whole again; the patterns need none. */
    const char *text = start ?: mw_skip_blanks(line);
    mw_buffer_add(&state->message, text, strnlen(text, LONGEST_MESSAGE));
    if (mw_seek(text, "unallocated.", NULL) || mw_seek(text, "in total by PyTorch)", NULL) ||
        mw_seek(text, "cached)", NULL))
        end_message(state, stream);
    return start;
}

static void finish(void *opaque, struct mw_stream *stream)
{
    struct state *state = opaque;
    end_message(state, stream);
    mw_buffer_deinit(&state->message);
}

const struct mw_reader mw_torch_reader = {
    .name = "PyTorch out-of-memory messages",
    .signs = MW_PATTERNS("A out of memory", "P out of memory", "U out of memory", ": out of memory",
                         "ried to allocate", "Allocation on device"),
    .openers = MW_PATTERNS("Currently allocated :", "Requested :", "Device limit"),
    .state_size = sizeof(struct state),
    .read = read_line,
    .finish = finish,
};
