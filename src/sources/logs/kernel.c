/* The Linux OOM killer, from 2.6 on. One event has these lines, of which any may be missing:
 * who invoked it, the limit, a table of tasks, the choice, the kill, and the reaper's report. */
#include "sources/logs/reader.h"

enum { USUAL_PAGE = 4096, LARGEST_PAGE = 64 << 10, MOST_TASKS = 1 << 16 };

struct state {
    struct mw_process *process;
    bool has_killed;
    bool has_chosen;       /* the line about its choice was seen, whole or not */
    uint64_t nameless_row; /* the line of the latest task that has no name yet */
    struct mw_process *previous;
    bool counts_pages; /* its limit was given in pages */
};

static void finish(struct state *state, struct mw_stream *stream)
{
    struct mw_process *process = state->process;
    if (!process)
        return;
    struct mw_kill *kill = process->kill;
    mw_neighbours_sort(&kill->tasks);
    mw_vec_each (task, &kill->tasks) {
        if (task->pid != process->pid)
            continue;
        task->name = task->name ?: process->program;
        if (!mw_known(kill->anonymous_bytes))
            process->peak_resident_bytes = task->bytes;
    }
    const bool has_started = kill->trigger || state->has_chosen;
    if (mw_known(kill->anonymous_bytes)) /* without that, the other parts are no total */
        process->peak_resident_bytes = mw_kill_resident(kill);
    struct mw_process *previous = state->previous;
    *state = (struct state){.previous = process->pid ? process : previous};
    if (process->pid)
        return;
    if (has_started)

        mw_process_gap(stream->stacks, previous ?: process, NULL,
                       previous
                           ? "The killer was invoked again, but the log does not say whom it chose."
                           : "The log ends before the kernel names the process that it killed.");
    if (previous || !has_started) { /* figures alone may come from another program */
        mw_kill_destroy(kill);
        process->kill = NULL;
    }
}

/* The event for a line that precedes the kill, or NULL if the log has too many events. */
static struct mw_kill *open_event(struct state *state, struct mw_stream *stream)
{
    if (state->has_killed)
        finish(state, stream);
    if (!state->process && (state->process = mw_stream_begin(stream)))
        state->process->kill = mw_kill_create();
    return state->process ? state->process->kill : NULL;
}

static void name_victim(struct state *state, struct mw_stream *stream, uint64_t pid,
                        struct mw_slice name)
{
    struct mw_process *process = state->process;
    process->pid = (uint32_t)pid;
    process->command = process->program = mw_stream_intern(stream, name) ?: process->program;
    process->ending = MW_SIGNALED;
    process->end_code = 9;
}

static void read_scope(struct mw_kill *kill, const char *line)
{
    if (strstr(line, "emory cgroup") || strstr(line, "CONSTRAINT_MEMCG"))
        kill->scope = MW_SCOPE_CGROUP;
    else if (strstr(line, "CONSTRAINT_MEMORY_POLICY") || strstr(line, "CONSTRAINT_CPUSET"))
        kill->scope = MW_SCOPE_NODES, kill->limit_bytes = MW_UNKNOWN; /* that was all RAM */
    else if (!kill->scope && (strcasestr(line, "Out of memory") || strstr(line, "global_oom")))
        kill->scope = MW_SCOPE_MACHINE;
}

/* The log does not name the size of a page. But the victim's row counts in pages what the line of
 * the kill gives in bytes, moments later. */
static void correct_page_size(struct state *state)
{
    struct mw_kill *kill = state->process->kill;
    uint64_t factor = 1;
    mw_vec_each (task, &kill->tasks)
        while (task->pid == state->process->pid && task->bytes && mw_known(kill->anonymous_bytes) &&
               factor < LARGEST_PAGE / USUAL_PAGE &&
               mw_kill_resident(kill) / factor / 3 > task->bytes)
            factor *= 4;
    mw_vec_each (task, &kill->tasks)
        task->bytes *= factor;
    if (state->counts_pages && mw_known(kill->limit_bytes))
        kill->limit_bytes *= factor;
}

static bool read_kill(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    if (!mw_seek(line, "Killed process %n%s(%s) total-vm", &match) &&
        !mw_seek(line, "Killed process %n%s(%s)", &match) &&
        !mw_seek(line, "Killed process %n (", &match))
        return false;
    const bool is_expected =
        state->process && !state->has_killed &&
        (state->process->pid || state->process->kill->trigger || state->has_chosen);
    if (!is_expected &&
        !mw_matches_any(line, MW_PATTERNS("*total-vm*", "*anon-rss*", "*of [mM]emory*")) &&
        !strstr(stream->label ?: "", "kernel"))
        return false; /* supervisors log "Killed process" too */
    /* The kernel may log one kill twice, in a cgroup or when tasks share their memory. */
    if ((state->has_killed && state->process && state->process->pid == match.numbers[0]) ||
        (state->previous && state->previous->pid == match.numbers[0] &&
         (!state->process || state->has_killed)))
        return true;
    struct mw_kill *kill = open_event(state, stream);
    if (!kill)
        return true;
    name_victim(state, stream, match.numbers[0], match.texts[1]);
    read_scope(kill, line);
    mw_seek_number(line, "anon-rss:%z", &kill->anonymous_bytes);
    mw_seek_number(line, "file-rss:%z", &kill->file_bytes);
    mw_seek_number(line, "shmem-rss:%z", &kill->shared_bytes);
    correct_page_size(state);
    const char *adjustment = strstr(line, "oom_score_adj:");
    if (adjustment)
        kill->score_adjustment = (int)strtol(strchr(adjustment, ':') + 1, NULL, 10);
    return state->has_killed = true;
}

static bool read_cut_choice(struct state *state, struct mw_stream *stream, const char *line)
{
    if (!mw_seek_any(line, MW_PATTERNS("oom-kill:constraint=", " of memory: Kill"), NULL))
        return false;
    struct mw_kill *kill = open_event(state, stream);
    if (kill)
        read_scope(kill, line);
    return state->has_chosen = true;
}

/* These lines also name the victim, which helps when the "Killed process" line is missing. */
static bool read_choice(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    const bool is_reaper = mw_seek(line, "reaped process %n (%s), now", &match);
    if (is_reaper && state->process)
        return true;
    if (!is_reaper && !mw_seek(line, "Kill process %n (%s) score", &match) &&
        !mw_seek(line, "kill process %n (%s) score", &match) &&
        !(strstr(line, "oom-kill:") && mw_seek(line, ",task=%s,pid=%n,", &match)))
        return read_cut_choice(state, stream, line);
    if (state->process && state->process->pid && state->process->pid != match.numbers[0])
        finish(state, stream);
    struct mw_kill *kill = open_event(state, stream);
    if (!kill)
        return true;
    name_victim(state, stream, match.numbers[0], match.texts[0]);
    read_scope(kill, line);
    if (mw_seek(line, "oom_memcg=%s,", &match))
        kill->cgroup = mw_stream_intern(stream, match.texts[0]);
    return true;
}

/* The name that follows a row's remaining columns. NULL if the row was cut or wrapped before it. */
static const char *name_after_columns(struct mw_stream *stream, const char *text)
{
    text = mw_skip_blanks(text);
    for (size_t length; (length = strspn(text, "-0123456789")) && !mw_is_graph(text[length]);)
        text = mw_skip_blanks(text + length);
    return mw_intern(stream->stacks, text);
}

/* "[pid] uid tgid total_vm rss", then columns that differ between versions, and the name. */
static bool read_task(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    if (state->nameless_row == stream->lines - 1 && state->nameless_row &&
        mw_scan_any(line, MW_PATTERNS("%n ", "-%n ", "%w%$"), NULL)) {
        mw_vec_last(&state->process->kill->tasks)->name = name_after_columns(stream, line);
        return true;
    }
    if (!mw_seek(line, "[ %n] %n %n %n %n ", &match) || match.numbers[0] != match.numbers[2] ||
        !*match.end)
        return false;
    struct mw_kill *kill = open_event(state, stream);
    if (kill && kill->tasks.count < MOST_TASKS &&
        !mw_vec_push(&kill->tasks,
                     {(uint32_t)match.numbers[0], name_after_columns(stream, match.end),
                      match.numbers[4] * USUAL_PAGE})
             ->name)
        state->nameless_row = stream->lines;
    return true;
}

static bool read_limits(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    struct mw_kill *kill;
    if (mw_seek(line, "memory: usage %z, limit %z", &match)) {
        if ((kill = open_event(state, stream))) {
            kill->scope = MW_SCOPE_CGROUP;
            kill->in_use_bytes = match.numbers[0];
            kill->limit_bytes = match.numbers[1];
            state->counts_pages = false;
        }
    } else if (mw_seek(line, "killed as a result of limit of %w", &match) ||
               mw_seek(line, "Memory cgroup stats for %w:", &match)) {
        if ((kill = open_event(state, stream))) {
            kill->scope = MW_SCOPE_CGROUP;
            kill->cgroup = kill->cgroup ?: mw_stream_intern(stream, match.texts[0]);
        }
    } else if (state->process && !state->has_killed && mw_seek(line, "%n pages RAM", &match)) {
        kill = state->process->kill;
        kill->scope = MW_SCOPE_MACHINE;
        kill->limit_bytes = match.numbers[0] * USUAL_PAGE;
        state->counts_pages = true;
    } else {
        return false;
    }
    return true;
}

static bool read_line(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match match;
    if (!mw_seek(line, "invoked oom-killer", &match))
        return read_kill(state, stream, line) || read_choice(state, stream, line) ||
               read_task(state, stream, line) || read_limits(state, stream, line);
    finish(state, stream);
    struct mw_kill *kill = open_event(state, stream);
    const char *after_prefix = memrchr(line, ']', (size_t)(match.start - line));
    if (kill)
        kill->trigger =
            mw_stream_intern(stream,
                             mw_slice_between(after_prefix ? after_prefix + 1 : line, match.start))
                ?: "?";
    return true;
}

const struct mw_reader mw_kernel_reader = {
    .name = "the kernel's OOM killer",
    .keywords = MW_PATTERNS("oom-kill", "illed process", "ill process", "oom_reaper", "pages RAM",
                            "memory: usage", "total_vm"),
    .line_starts = MW_PATTERNS("[ %n] %n %n", "Out of memory:", "Memory cgroup",
                               "oom-kill:", "oom_reaper:", "Killed process %n (%s) total",
                               "%w invoked oom-killer"),
    .state_size = sizeof(struct state),
    .read = read_line,
    .finish = finish,
};
