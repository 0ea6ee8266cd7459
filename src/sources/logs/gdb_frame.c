#include "sources/logs/gdb_frame.h"

enum { WAITING_FRAMES = 8 };

/* Finds the argument list. The name may contain " (" too, as in "std::function<void (int)>". */
static const char *find_arguments(const char *text)
{
    for (const char *open = text; (open = strstr(open, " (")); open++) {
        const char *inside = open + 2;
        const size_t name = strcspn(inside, " ()<>,=*&:");
        if ((name && inside[name] == '=') || mw_starts_with(inside, "...)") || !*inside ||
            (*inside == ')' && (!inside[1] || inside[1] == ' ') &&
             !mw_scan(inside, ") const", NULL) && !mw_scan(inside, ") >", NULL)))
            return open;
    }
    return NULL;
}

static bool seek_last(const char *text, const char *pattern, struct mw_match *ret)
{
    struct mw_match match = {.end = text};
    bool found = false;
    while (mw_seek(match.end, pattern, &match)) {
        *ret = match;
        found = true;
    }
    return found;
}

/* Searches the text after the function's name. `ret` gets the path, and the line if given. */
static bool find_location(const char *text, struct mw_match *ret)
{
    /* Skip string arguments, which may contain anything. */
    const char *quote = strrchr(text, '"');
    text = quote ?: text;
    return seek_last(text, "at %w:%n", ret) || mw_seek(text, ") at %s:%n%$", ret) ||
           (seek_last(text, "from %w", ret) && strpbrk(ret->texts[0].start, "/.") &&
            !strchr(ret->texts[0].start, '='));
}

bool mw_gdb_frame_continues(const char *frame, const char *line)
{
    struct mw_match match;
    if (mw_ends_with(frame, " at") || mw_ends_with(frame, " from") || mw_ends_with(frame, " in"))
        return true;
    if (mw_scan(frame, "<", NULL) || find_location(frame, &match))
        return false;
    return !mw_ends_with(frame, ")") || (find_location(line, &match) && !strstr(line, " = "));
}

/* Reads the value of an argument such as "futex=futex@entry=0x12 <name+8>". */
static bool find_argument(const char *arguments, const char *pattern, struct mw_match *ret)
{
    struct mw_match name;
    if (!mw_seek(arguments, pattern, &name))
        return false;
    struct mw_match entry = {.end = name.end};
    if (mw_scan(name.end, "%w@entry=", &entry) && strcspn(name.end, ",)") < entry.texts[0].length)
        entry.end = name.end;
    return mw_scan_any(entry.end, MW_PATTERNS("0x%x <%s>", "0x%x", "%n"), ret);
}

static void read_arguments(struct mw_stacks *stacks, const char *arguments,
                           struct mw_thread *thread)
{
    static const char *const locks[] = {"futex=", "futex_word=", "rwlock=", "mutex="};
    struct mw_match match;
    for (size_t i = 0; i < mw_countof(locks) && !thread->lock_address; i++) {
        if (find_argument(arguments, locks[i], &match)) {
            thread->lock_address = match.numbers[0];
            thread->lock_name = mw_intern_slice(stacks, match.texts[0]);
        }
    }
    if (find_argument(arguments, "threadid=", &match) ||
        (!thread->joined && find_argument(arguments, "expected=", &match)))
        thread->joined = match.numbers[0];
}

/* With CPython's gdb extension loaded, a frame object prints as its file, line and function. */
static void add_python_frame(struct mw_stacks *stacks, const char *text, mw_frame_list *frames)
{
    struct mw_match match;
    if (!mw_seek(text, "Frame 0x%x, for file %s, line %n, in %w ", &match))
        return;
    const struct mw_frame frame = mw_script_frame(stacks, MW_LANGUAGE_PYTHON, match.texts[1],
                                                  match.texts[0], match.numbers[1]);
    mw_add_logged_frame(stacks, &frame, frames);
}

void mw_gdb_frame_add(struct mw_stacks *stacks, const char *text, mw_frame_list *frames,
                      struct mw_thread *thread)
{
    struct mw_match match = {.end = mw_skip_blanks(text)};
    if (mw_scan(text, "<signal handler called>", NULL)) {
        mw_vec_push(frames, mw_intern_placeholder(stacks, MW_SIGNAL_FRAME));
        return;
    }
    const bool has_address = mw_scan(text, "0x%x in ", &match);
    struct mw_frame frame = {.address = match.numbers[0], .is_absolute = true};
    const char *name = match.end;
    const char *arguments = find_arguments(name);
    /* A frame without arguments was either cut short, which is usable, or is a sanitizer's. */
    if (!arguments && (!has_address || strchr(name, '/') || strstr(name, "+0x")))
        return;
    arguments = arguments ?: strstr(name, " (") ?: name + strlen(name);
    mw_name_frame(stacks, mw_slice_between(name, arguments), &frame);
    if (find_location(arguments, &match)) {
        const char *path = mw_intern_slice(stacks, match.texts[0]);
        *(match.numbers[0] ? &frame.file : &frame.module) = path;
        frame.line = (uint32_t)match.numbers[0];
    }
    if (frames->count < WAITING_FRAMES)
        read_arguments(stacks, arguments, thread);
    if (frame.function && strstr(frame.function, "PyEval_EvalFrame"))
        add_python_frame(stacks, arguments, frames);
    mw_add_logged_frame(stacks, &frame, frames);
}
