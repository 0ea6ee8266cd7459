/* The third step of tidying: what loggers, launchers and editors put before each line. */
#include "base/text.h"
#include "sources/logs/tidy.h"

enum { MOST_PARTS = 12, LONGEST_PART = 160 };

/* clang-format off */
static const char *const levels[] = {
    "INFO", "WARNING", "WARN", "ERROR", "DEBUG", "FATAL", "CRITICAL", "NOTICE", "TRACE", "info",
    "warning", "warn", "error", "debug", "notice", "stdout F", "stderr F", "stdout", "stderr", NULL,
};

/* What stands before the time of day. */
static const char *const dates[] = {
    "%n-%n-%nT", "%n-%n-%n ", "%n/%n/%n ", "%n.%n.%n ", "%n-%n ", "I%n ", "W%n ", "E%n ", "F%n ", NULL,
};

static const char *const ranks[] = {
    "[rank%n]:", "[rank%n]", "[Rank %n]:", "[Rank %n]", "[default%n]:", "[%w]<stdout>:",
    "[%w]<stderr>:", "[pod/%w]", NULL,
};
/* clang-format on */

/* Each of these returns what follows its part, or NULL if the text does not start with one. */

static const char *skip_clock(const char *text)
{
    struct mw_match match;
    if (!mw_is_digit(*text) || !mw_scan(text, "%n:%n:%n", &match) || match.end - text > 12 ||
        match.numbers[0] > 24)
        return NULL;
    text = match.end + strspn(match.end, ".,0123456789");
    if (mw_scan_any(text, MW_PATTERNS("+%n:%n", "-%n:%n", "+%n", "-%n", "Z"), &match) >= 0 &&
        match.start == text)
        text = match.end;
    return text + (*text == ':');
}

static const char *skip_time(const char *text)
{
    struct mw_match match;
    return mw_scan_any(text, dates, &match) >= 0 ? skip_clock(match.end) : skip_clock(text);
}

/* "Mar  2 17:35:10". The month may be in any language. */
static const char *skip_syslog_time(const char *text)
{
    struct mw_match match;
    return mw_scan(text, "%w %n ", &match) && match.texts[0].length <= 8 ? skip_clock(match.end)
                                                                         : NULL;
}

/* "host kernel:" or "host python[12]:", after a time. */
static const char *skip_sender(const char *text)
{
    struct mw_match match;
    return mw_scan_any(text, MW_PATTERNS("%w kernel:", "%w %w[%n]:"), &match) >= 0 ? match.end
                                                                                   : NULL;
}

static const char *skip_level(const char *text)
{
    for (const char *const *level = levels; *level; level++) {
        const char *end =
            *text == **level && mw_starts_with(text, *level) ? text + strlen(*level) : "x";
        struct mw_match match;
        if (*end == ':') /* Python's "INFO:root:" */
            return mw_scan(end, ":%w:", &match) && !mw_is_blank(end[1]) ? match.end : end + 1;
        if (!*end || mw_is_blank(*end) || *end == ']')
            return end;
    }
    return NULL;
}

/* glog's "W file.cc:462]" or "12345 file.cc:462]". */
static const char *skip_source(const char *text)
{
    struct mw_match match;
    return mw_scan_any(text, MW_PATTERNS("%w:%n]", "%w %w:%n]"), &match) >= 0 ? match.end : NULL;
}

/* Brackets that hold a time, a level or a source line. */
static const char *skip_brackets(const char *text)
{
    const size_t length = *text == '[' ? strcspn(text, "]") : 0;
    if (!length || length > LONGEST_PART || !text[length])
        return NULL;
    char inside[LONGEST_PART + 1] = "";
    memcpy(inside, text + 1, length - 1);
    return mw_scan(inside, "%n.%n%$", NULL) || mw_seek(inside, "%n:%n", NULL) ||
                   mw_scan(inside, "%w:%n%$", NULL) || skip_level(mw_skip_blanks(inside))
               ? text + length + 1 + (text[length + 1] == ':')
               : NULL;
}

/* BuildKit's "#12 3.14", and the "job.log:12:" of grep -rn. */
static const char *skip_position(const char *text)
{
    struct mw_match match;
    if (mw_scan(text, "#%n %n.%n", &match) && (!*match.end || *match.end == ' '))
        return match.end;
    return strchr(text, ':') &&
                   mw_scan_any(text,
                               MW_PATTERNS("%w.log:%n:", "%w.txt:%n:", "%w.out:%n:", "%w.err:%n:"),
                               &match) >= 0
               ? match.end
               : NULL;
}

static const char *skip_rank(const char *text, enum mw_numbering numbering)
{
    struct mw_match match;
    if (mw_scan_any(text, ranks, &match) >= 0)
        return match.end;
    /* Ray's and vLLM's "(Worker pid=12)". */
    if (*text == '(' && mw_scan(text, "(%s)", &match) && match.texts[0].length < LONGEST_PART &&
        memmem(text, match.texts[0].length + 1, "pid=", 4))
        return match.end;
    /* Compose's "trainer-1  |". */
    if (isalpha((unsigned char)*text) && mw_scan(text, "%w |", &match) &&
        (!*match.end || *match.end == ' ') && strcspn(text, "/(),:=") > match.texts[0].length)
        return match.end;
    /* The "3: " of srun --label, and the "[3] " of mpiexec -l. */
    if (numbering == MW_RANK_NUMBERS && mw_scan_any(text, MW_PATTERNS("%n:", "[%n]"), &match) >= 0)
        return match.end;
    return NULL;
}

/* The "12" and "12:" of editors, and the "12-" of grep. */
static const char *skip_line_number(const char *text, uint64_t *ret)
{
    struct mw_match match;
    if (!mw_scan(text, "%n", &match) || skip_time(text) || !strchr(" \t:-|.", *match.end))
        return NULL;
    *ret = match.numbers[0];
    return match.end + (*match.end && !mw_is_blank(*match.end));
}

enum mw_numbering mw_numbering_guess(const struct mw_rough_lines *lines)
{
    size_t steps = 0;
    size_t setbacks = 0; /* ranks count up too, but then start again */
    size_t bars = 0;
    size_t ranks_seen = 0;
    uint64_t previous = 0;
    mw_vec_each (line, &lines->all) {
        const char *text = mw_skip_blanks(lines->text.bytes + line->offset);
        struct mw_match match;
        ranks_seen += mw_scan_any(text, MW_PATTERNS("%n:", "[%n]"), &match) >= 0 &&
                      (!*match.end || *match.end == ' ');
        uint64_t number;
        const char *rest = skip_line_number(text, &number);
        if (!rest)
            continue;
        steps += number == previous + 1 && previous;
        setbacks += number <= previous;
        bars += mw_starts_with(rest, " |");
        previous = number;
    }
    if (steps && steps >= lines->all.count / 2 && setbacks <= steps / 100)
        return bars > steps ? MW_LINE_NUMBERS_WITH_BARS : MW_LINE_NUMBERS;
    return ranks_seen > lines->all.count / 2 ? MW_RANK_NUMBERS : MW_UNNUMBERED;
}

/* One blank separates a part from the next; any more are the line's own indentation. */
static void pass(struct mw_prefix *prefix, const char *end, bool is_certain)
{
    prefix->rest = end + mw_is_blank(*end);
    prefix->is_certain |= is_certain;
}

struct mw_prefix mw_prefix_of(const char *text, enum mw_numbering numbering)
{
    struct mw_prefix prefix = {.rest = text};
    uint64_t number;
    const bool has_bar = numbering == MW_LINE_NUMBERS_WITH_BARS;
    const char *end = has_bar || numbering == MW_LINE_NUMBERS
                          ? skip_line_number(mw_skip_blanks(text), &number)
                          : NULL;
    if (end)
        pass(&prefix, has_bar && mw_starts_with(end, " |") ? end + 2 : end, true);
    for (bool follows_time = false, any = false; prefix.rest - text < MOST_PARTS * LONGEST_PART;
         any = true) {
        const char *at = mw_skip_blanks(prefix.rest);
        const bool may_be_sender = follows_time;
        if ((follows_time = (end = skip_time(at)) || (end = skip_syslog_time(at))) ||
            (end = skip_position(at))) {
            pass(&prefix, end, true);
        } else if ((may_be_sender && (end = skip_sender(at))) ||
                   (!(end = skip_brackets(at)) &&
                    (end = skip_rank(at, any ? MW_UNNUMBERED : numbering)))) {
            if (!prefix.label.length) /* the outermost is the one that every line has */
                prefix.label = mw_slice_between(at, end - (end[-1] == ':' || end[-1] == '|'));
            pass(&prefix, end, true);
        } else if (end || (end = skip_level(at)) || (any && (end = skip_source(at)))) {
            pass(&prefix, end, *at == '[');
        } else if (any && *at == '-' && at[1] == ' ') {
            pass(&prefix, at + 1, false);
        } else {
            break;
        }
    }
    return prefix;
}
