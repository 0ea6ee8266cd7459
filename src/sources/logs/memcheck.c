/* Memcheck's text. Each line starts with ==PID==, and those of several processes may be mixed. */
#include "sources/logs/valgrind.h"

enum { MOST_RUNS_OPEN = 256, RECORD_GAP = 100 };

/* One process. */
struct run {
    uint32_t pid;
    struct mw_process *process; /* NULL until it has shown to be Memcheck's */
    bool is_foreign;            /* another Valgrind tool's */
    const char *command;
    uint32_t parent_pid;

    mw_frame_list frames;
    mw_stack *target; /* where they will go; NULL if nowhere */
    bool in_error;
    bool is_recap; /* -s and -v list the errors again */
    uint64_t last_line;
};

struct state {
    MW_VEC(struct run) runs; /* the latest last */
};

static void end_stack(struct run *run, struct mw_stacks *stacks)
{
    if (run->target && run->frames.count)
        *run->target = mw_take_stack(stacks, &run->frames);
    run->target = NULL;
    run->frames.count = 0;
}

static void end_run(struct run *run, struct mw_stacks *stacks)
{
    end_stack(run, stacks);
    mw_vec_deinit(&run->frames);
    struct mw_process *process = run->process;
    if (process) {
        process->pid = run->pid;
        process->parent_pid = run->parent_pid;
        if (run->command)
            mw_set_command(stacks, process, (struct mw_slice){run->command, strlen(run->command)});
        struct mw_check *check = process->check;
        if (check->leaks.count && !mw_known(check->totals[MW_REACHABLE]))
            mw_check_sum(check, MW_LEAK_KIND_COUNT);
    }
    *run = (struct run){.pid = run->pid};
}

/* A line that has lost its mark continues the latest process. */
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

/* NULL if there is nowhere to put what the line says. */
static struct mw_check *check_of(struct run *run, struct mw_stream *stream)
{
    if (!run->process && !run->is_foreign &&
        (run->process = mw_stream_begin(stream, mw_memcheck_reader.name)))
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
    end_stack(run, stream->stacks);
    run->in_error = false;
    if (run->process && run->process->check->finished && !run->is_recap)
        end_run(run, stream->stacks); /* the pid has been used again */
    struct mw_check *check = check_of(run, stream);
    if (!check || run->is_recap || check->leaks.count + check->misuses.count >= MW_MOST_RECORDS)
        return true;
    if (is_leak && check->has_totals) { /* a later search, which replaces the earlier */
        check->leaks.count = 0;
        check->has_totals = false;
        for (size_t kind = 0; kind < MW_LEAK_KIND_COUNT; kind++)
            check->totals[kind] = MW_UNKNOWN;
    }
    run->in_error = !is_leak;
    run->target = is_leak ? &mw_vec_push(&check->leaks, leak)->stack
                          : &mw_vec_push(&check->misuses, misuse)->stack;
    return true;
}

static bool read_totals(struct run *run, struct mw_stream *stream, const char *text)
{
    static const char *const totals[MW_LEAK_KIND_COUNT] = {
        "definitely lost: %n %sbytes", "indirectly lost: %n %sbytes", "possibly lost: %n %sbytes",
        "still reachable: %n %sbytes"};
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
    run->is_recap = false;
    if (is_exit)
        check->exit_bytes = bytes;
    else
        check->totals[kind] = bytes;
    for (kind = 0; is_exit && !bytes && kind < MW_LEAK_KIND_COUNT; kind++)
        check->totals[kind] = 0;
    check->has_totals |= !is_exit || !bytes;
    return true;
}

/* The count includes lost blocks, if their records were asked for. */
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
    if (!run->target || !(mw_seek(text, "by 0x", &match) || mw_seek(text, "at 0x", &match)) ||
        !mw_valgrind_frame(stream->stacks, match.end - 2, &frame))
        return false;
    if (*match.start == 'a' && run->frames.count) /* a stack whose heading we do not know */
        end_stack(run, stream->stacks);
    else
        mw_add_logged_frame(stream->stacks, &frame, &run->frames);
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
                           NULL) >= 0) {
        end_run(run, stream->stacks);
        run->is_foreign = true;
    } else if (run->pid && !run->command && mw_scan(text, "Command: %s", &match)) {
        run->command = mw_stream_intern(stream, match.texts[0]);
    } else if (mw_scan(text, "Parent PID: %n", &match)) {
        run->parent_pid = (uint32_t)match.numbers[0];
    } else if (mw_seek(text, "%n errors in context %n of", NULL)) {
        run->is_recap = run->process && run->process->check->misuses.count;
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
    end_stack(run, stream->stacks);
    return true;
}

static bool read_remark(struct run *run, struct mw_stream *stream, const char *text)
{
    if (!run->in_error)
        return false;
    struct mw_misuse *misuse = mw_vec_last(&run->process->check->misuses);
    mw_stack *target = mw_memcheck_remark(stream->stacks, text, misuse);
    if (target) {
        end_stack(run, stream->stacks);
        run->target = target;
    }
    return target;
}

static bool read_line(void *opaque, struct mw_stream *stream, const char *line)
{
    struct mw_match mark = {.end = line};
    /* With --time-stamp=yes the time comes before the pid. */
    if (!mw_seek(line, "==%n==", &mark) && mw_seek(line, "==%n:%n:%n:%f %n==", &mark))
        mark.numbers[0] = mark.numbers[4];
    struct run *run = find_run(opaque, stream->stacks, (uint32_t)mark.numbers[0]);
    if (stream->lines - run->last_line > RECORD_GAP && !mark.start)
        end_stack(run, stream->stacks);
    const char *text = mark.end;
    if (!read_frame_line(run, stream, text) && !read_record(run, stream, text) &&
        !read_remark(run, stream, text) && !read_totals(run, stream, text) &&
        !read_about_run(run, stream, text))
        return mark.start && run->process;
    run->last_line = stream->lines;
    return true;
}

static void finish(void *opaque, struct mw_stream *stream)
{
    struct state *state = opaque;
    mw_vec_each (run, &state->runs)
        end_run(run, stream->stacks);
    mw_vec_deinit(&state->runs);
}

const struct mw_reader mw_memcheck_reader = {
    .name = "Memcheck",
    .signs = MW_PATTERNS("Memcheck, a", "in use at exit", "ly lost", "ERROR SUMMARY", "loss record",
                         "==    at 0x", "== at 0x"),
    .openers = MW_PATTERNS("==%n==", "==%n:%n:", "--%n--", "at 0x%x:", "by 0x%x:"),
    .state_size = sizeof(struct state),
    .read = read_line,
    .finish = finish,
};
