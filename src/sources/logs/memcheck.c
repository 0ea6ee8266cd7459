/* Memcheck's text. Each line starts with ==PID==, and those of several processes may be mixed. */
#include "sources/logs/valgrind.h"

enum { MOST_RUNS_OPEN = 256, RECORD_DISTANCE = 100 };

/* One process. */
struct run {
    uint32_t pid;
    struct mw_process *process; /* NULL until a line shows that the tool is Memcheck */
    bool is_other_tool;         /* the tool is Helgrind, DRD or another */
    const char *command;
    uint32_t parent_pid;

    struct mw_pending_stack stack;
    bool in_error;
    bool is_repeating; /* -s and -v list the errors again */
    uint64_t last_line;
};

struct state {
    MW_VEC(struct run) runs; /* the most recently seen is last */
};

static void end_run(struct run *run, struct mw_stacks *stacks)
{
    mw_pending_stack_end(&run->stack, stacks);
    mw_vec_deinit(&run->stack.frames);
    struct mw_process *process = run->process;
    if (process) {
        process->pid = run->pid;
        process->parent_pid = run->parent_pid;
        mw_set_command(stacks, process, run->command);
        struct mw_check *check = process->check;
        if (check->leaks.count && !mw_known(check->totals[MW_REACHABLE]))
            mw_check_sum(check, false);
    }
    *run = (struct run){.pid = run->pid};
}

/* A line without a ==PID== prefix has a `pid` of 0, and belongs to the most recent process. */
static struct run *find_run(struct state *state, struct mw_stacks *stacks, uint32_t pid)
{
    struct run found = {.pid = pid};
    size_t at = state->runs.count;
    while (at && pid && state->runs.items[at - 1].pid && state->runs.items[at - 1].pid != pid)
        at--;
    if (at) {
        found = state->runs.items[at - 1];
        found.pid = pid ?: found.pid;
    } else if (state->runs.count == MOST_RUNS_OPEN) {
        end_run(&state->runs.items[at++], stacks);
    }
    if (at)
        memmove(state->runs.items + at - 1, state->runs.items + at,
                (state->runs.count-- - at) * sizeof found);
    return mw_vec_push(&state->runs, found);
}

/* Starts the event if need be. NULL for another tool's run, or if the log has too many events. */
static struct mw_check *check_of(struct run *run, struct mw_stream *stream)
{
    if (!run->process && !run->is_other_tool && (run->process = mw_stream_begin(stream)))
        run->process->check = mw_check_create();
    return run->process ? run->process->check : NULL;
}

static bool read_record(struct run *run, struct mw_stream *stream, const char *text)
{
    struct mw_leak leak;
    struct mw_misuse misuse;
    const bool is_leak = mw_memcheck_leak(text, &leak);
    if (!is_leak && !mw_memcheck_error(stream->stacks, text, &misuse))
        return false;
    mw_pending_stack_end(&run->stack, stream->stacks);
    run->in_error = false;
    if (run->process && run->process->check->finished && !run->is_repeating)
        end_run(run, stream->stacks); /* the pid has been used again */
    struct mw_check *check = check_of(run, stream);
    if (!check || run->is_repeating || check->leaks.count + check->misuses.count >= MW_MOST_RECORDS)
        return true;
    if (is_leak && check->has_totals) { /* a second leak search replaces the first */
        check->leaks.count = 0;
        check->has_totals = false;
        for (size_t kind = 0; kind < MW_LEAK_KIND_COUNT; kind++)
            check->totals[kind] = MW_UNKNOWN;
    }
    run->in_error = !is_leak;
    run->stack.target = is_leak ? &mw_vec_push(&check->leaks, leak)->stack
                                : &mw_vec_push(&check->misuses, misuse)->stack;
    return true;
}

static bool read_totals(struct run *run, struct mw_stream *stream, const char *text)
{
    static const char *const totals[MW_LEAK_KIND_COUNT] = {
        [MW_DEFINITE] = "definitely lost: %n %sbytes",
        [MW_INDIRECT] = "indirectly lost: %n %sbytes",
        [MW_POSSIBLE] = "possibly lost: %n %sbytes",
        [MW_REACHABLE] = "still reachable: %n %sbytes"};
    uint64_t bytes = 0;
    size_t kind = 0;
    while (kind < MW_LEAK_KIND_COUNT && !mw_seek_number(text, totals[kind], &bytes))
        kind++;
    const bool is_exit = kind == MW_LEAK_KIND_COUNT;
    if (is_exit && !mw_seek_number(text, "in use at exit: %n bytes", &bytes) &&
        !mw_seek(text, "All heap blocks were freed", NULL))
        return false;
    if (run->process && run->process->check->finished && run->process->check->has_totals)
        end_run(run, stream->stacks);
    struct mw_check *check = check_of(run, stream);
    if (!check)
        return true;
    run->is_repeating = false;
    if (is_exit)
        check->exit_bytes = bytes;
    else
        check->totals[kind] = bytes;
    for (kind = 0; is_exit && !bytes && kind < MW_LEAK_KIND_COUNT; kind++)
        check->totals[kind] = 0;
    check->has_totals |= !is_exit || !bytes;
    return true;
}

/* Memcheck's error count includes definite and possible leaks, if it printed their records. */
static void count_errors(struct mw_check *check, uint64_t contexts)
{
    uint64_t listed = check->misuses.count;
    mw_vec_each (leak, &check->leaks)
        listed += leak->kind == MW_DEFINITE || leak->kind == MW_POSSIBLE;
    const bool counts_every_kind = contexts == check->misuses.count + check->leaks.count;
    check->unlisted_errors = counts_every_kind ? 0 : mw_rest(contexts, listed);
    check->finished = true;
}

static bool read_frame_line(struct run *run, struct mw_stream *stream, const char *text)
{
    struct mw_match match;
    struct mw_frame frame;
    if (!run->stack.target || !(mw_seek(text, "by 0x", &match) || mw_seek(text, "at 0x", &match)) ||
        !mw_valgrind_frame(stream->stacks, match.end - 2, &frame))
        return false;
    if (*match.start == 'a' && run->stack.frames.count) /* a new stack, under an unknown heading */
        mw_pending_stack_end(&run->stack, stream->stacks);
    else
        mw_add_logged_frame(stream->stacks, &frame, &run->stack.frames);
    return true;
}

static bool read_about_run(struct run *run, struct mw_stream *stream, const char *text)
{
    struct mw_match match;
    if (mw_seek(text, "Memcheck, a memory error detector", NULL)) {
        if (run->process && !run->process->check->finished)
            run->process->ending = MW_REPLACED;
        end_run(run, stream->stacks);
        check_of(run, stream);
    } else if (mw_scan_any(text, MW_PATTERNS("Helgrind, a", "drd, a", "Massif, a", "%wgrind, a"),
                           NULL)) {
        end_run(run, stream->stacks);
        run->is_other_tool = true;
    } else if (run->pid && !run->command && mw_scan(text, "Command: %s", &match)) {
        run->command = mw_stream_intern(stream, match.texts[0]);
    } else if (mw_scan(text, "Parent PID: %n", &match)) {
        run->parent_pid = (uint32_t)match.numbers[0];
    } else if (mw_seek(text, "%n errors in context %n of", NULL)) {
        run->is_repeating = run->process && run->process->check->misuses.count;
    } else if (mw_seek(text, "SUMMARY: %n errors from %n contexts", &match)) {
        if (check_of(run, stream))
            count_errors(run->process->check, match.numbers[1]);
    } else if (mw_seek(text, "terminating with default action of signal %n", &match)) {
        if (check_of(run, stream)) {
            run->process->ending = MW_SIGNALED;
            run->process->end_code = (uint32_t)match.numbers[0];
        }
    } else {
        return false;
    }
    mw_pending_stack_end(&run->stack, stream->stacks);
    return true;
}

static bool read_remark(struct run *run, struct mw_stream *stream, const char *text)
{
    if (!run->in_error)
        return false;
    struct mw_misuse *misuse = mw_vec_last(&run->process->check->misuses);
    mw_stack *target = mw_memcheck_remark(stream->stacks, text, misuse);
    if (target) {
        mw_pending_stack_end(&run->stack, stream->stacks);
        run->stack.target = target;
    }
    return target;
}

static bool read_line(struct state *state, struct mw_stream *stream, const char *line)
{
    struct mw_match mark = {.end = line};
    /* With --time-stamp=yes the time comes before the pid. */
    if (!mw_seek(line, "==%n==", &mark) && mw_seek(line, "==%n:%n:%n:%f %n==", &mark))
        mark.numbers[0] = mark.numbers[4];
    struct run *run = find_run(state, stream->stacks, (uint32_t)mark.numbers[0]);
    if (stream->lines - run->last_line > RECORD_DISTANCE && !mark.start)
        mw_pending_stack_end(&run->stack, stream->stacks);
    const char *text = mark.end;
    if (!read_frame_line(run, stream, text) && !read_record(run, stream, text) &&
        !read_remark(run, stream, text) && !read_totals(run, stream, text) &&
        !read_about_run(run, stream, text))
        return mark.start && run->process;
    run->last_line = stream->lines;
    return true;
}

static void finish(struct state *state, struct mw_stream *stream)
{
    mw_vec_each (run, &state->runs)
        end_run(run, stream->stacks);
    mw_vec_deinit(&state->runs);
}

const struct mw_reader mw_memcheck_reader = {
    .name = MW_MEMCHECK,
    .keywords = MW_PATTERNS("Memcheck, a", "in use at exit", "ly lost", "ERROR SUMMARY",
                            "loss record", "==    at 0x", "== at 0x"),
    .line_starts = MW_PATTERNS("==%n==", "==%n:%n:", "--%n--", "at 0x%x:", "by 0x%x:"),
    .state_size = sizeof(struct state),
    .read = read_line,
    .finish = finish,
};
