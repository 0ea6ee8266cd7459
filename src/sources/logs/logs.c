/* Goes through a log in blocks of whole lines. Reading starts at a sign of some format, and goes on
 * for as long as lines are recognised; the rest costs one pass of the sieve. */
#include "sources/logs/logs.h"

#include "sources/logs/input.h"
#include "sources/logs/sieve.h"
#include "sources/logs/streams.h"

enum {
    BLOCK = 256 << 10,
    LONGEST_LINE = 1 << 20,
    ALWAYS_READ = 2 * BLOCK,
    LEAST_LEAD = 256,
    MOST_LEAD = 4096,
    FIRST_STRETCH = 1024, /* after a sign; each further one is twice as long */
    QUIET_LINES = 32,     /* in a row, with nothing recognised, end the reading */
};

struct pass {
    struct mw_input *input;
    struct mw_log *log;
    struct mw_sieve sieve;
    struct mw_tidier tidier;
    struct mw_buffer text; /* whole lines, and then the start of one */
    size_t at;             /* in the text: all before is done with */
    uint64_t line;         /* the number of the line there */
    size_t stretch;        /* how much to read next; 0 while looking for a sign */
    uint64_t long_lines;
    uint64_t quiet_lines;
};

static bool opens_a_line(const char *text)
{
    for (const struct mw_reader *const *reader = mw_readers; *reader; reader++)
        if (mw_scan_any(text, (*reader)->openers, NULL) >= 0)
            return true;
    return mw_scan_any(text, mw_traceback_openers, NULL) >= 0;
}

static void take_line(void *context, const struct mw_line *line)
{
    struct pass *pass = context;
    pass->quiet_lines = mw_log_take(pass->log, line) ? 0 : pass->quiet_lines + 1;
}

/* The size of the whole lines in the text, if one ends after the first `known` bytes; else 0. */
static size_t whole_lines(const struct mw_buffer *text, size_t known)
{
    const char *end = memrchr(text->bytes + known, '\n', text->size - known);
    /* A CR at the very end may be half of a CRLF. */
    if (!end && text->size > known + 1)
        end = memrchr(text->bytes + known, '\r', text->size - known - 1);
    return end ? (size_t)(end - text->bytes) + 1 : 0;
}

/* Drops the text from `start` to the end of its line. Returns false if the input ends first. */
static bool skip_long_line(struct pass *pass, size_t start)
{
    struct mw_buffer *text = &pass->text;
    pass->long_lines++;
    for (mw_buffer_resize(text, start); mw_input_read(pass->input, text);
         mw_buffer_resize(text, start)) {
        const size_t added = text->size - start;
        const char *end =
            memchr(text->bytes + start, '\n', added) ?: memchr(text->bytes + start, '\r', added);
        if (end) {
            mw_buffer_erase(text, start, (size_t)(end - text->bytes) - start);
            return true;
        }
    }
    return false;
}

/* Adds a block to what is left of the text, of which `whole` bytes were whole lines. Returns how
 * many are now. */
static size_t refill(struct pass *pass, size_t whole, bool *is_last_ret)
{
    struct mw_buffer *text = &pass->text;
    mw_buffer_erase(text, 0, pass->at);
    whole -= pass->at;
    pass->at = 0;
    while (mw_input_read(pass->input, text)) {
        const size_t size = text->size < whole + BLOCK ? 0 : whole_lines(text, whole);
        if (size)
            return size;
        if (text->size - whole > LONGEST_LINE && !skip_long_line(pass, whole))
            break;
    }
    *is_last_ret = true;
    return text->size;
}

/* The start of the line that `offset` is in, or of one after the text that is done with. */
static size_t line_start(const struct pass *pass, size_t offset)
{
    while (offset > pass->at && !strchr("\n\r", pass->text.bytes[offset - 1] ?: ' '))
        offset--;
    return offset;
}

static uint64_t advance(struct pass *pass, size_t to)
{
    const uint64_t line = pass->line;
    const char *end = pass->text.bytes + to;
    for (const char *at = pass->text.bytes + pass->at; (at = memchr(at, '\n', (size_t)(end - at)));
         at++)
        pass->line++;
    pass->at = to;
    return pass->line - line;
}

static void read_stretch(struct pass *pass, size_t whole)
{
    const size_t least = pass->at + mw_min(pass->stretch, whole - pass->at);
    const char *feed = memchr(pass->text.bytes + least - 1, '\n', whole - least + 1);
    const size_t end = feed ? (size_t)(feed - pass->text.bytes) + 1 : whole;
    const size_t size = end - pass->at;
    mw_tidy(&pass->tidier, pass->text.bytes + pass->at, size, pass->line);
    advance(pass, end);
    if (size < pass->stretch)
        pass->stretch -= size;
    else
        pass->stretch = pass->quiet_lines < QUIET_LINES ? mw_min(2 * size, BLOCK) : 0;
}

static void skip_to(struct pass *pass, size_t offset)
{
    offset = line_start(pass, mw_max(offset, pass->at));
    if (offset > pass->at) {
        mw_tidier_flush(&pass->tidier);
        mw_log_skip(pass->log, advance(pass, offset));
    }
}

/* Leaves the end of a quiet block, since a sign in the next may need it. */
static void go_through(struct pass *pass, size_t whole)
{
    while (pass->at < whole) {
        if (pass->stretch) {
            read_stretch(pass, whole);
            continue;
        }
        size_t lead = MOST_LEAD;
        const size_t sign = pass->at + mw_sieve_find(&pass->sieve, pass->text.bytes + pass->at,
                                                     whole - pass->at, &lead);
        skip_to(pass, sign - mw_min(lead, sign));
        if (sign == whole)
            return;
        pass->stretch = sign - pass->at + FIRST_STRETCH;
        pass->quiet_lines = QUIET_LINES;
    }
}

/* Returns whether there was any text. */
static bool read_blocks(struct pass *pass)
{
    bool has_text = false;
    size_t whole = 0;
    for (bool is_last = false; !is_last;) {
        whole = refill(pass, whole, &is_last);
        has_text |= whole > 0;
        go_through(pass, whole);
    }
    mw_tidier_flush(&pass->tidier);
    return has_text || pass->long_lines;
}

static struct mw_error *nothing_found(const char *name, const struct pass *pass)
{
    mw_autobuffer formats = {0};
    for (const struct mw_reader *const *reader = mw_readers; *reader; reader++)
        mw_buffer_printf(&formats, "%s%s", reader == mw_readers ? "" : ", ", (*reader)->name);
    return mw_error_create("%s has nothing that memwhy knows%s; it reads: %s", name,
                           pass->long_lines ? " (lines over 1 MiB were skipped)" : "",
                           formats.bytes);
}

struct mw_error *mw_log_read(const char *name, int fd, struct mw_evidence *evidence)
{
    struct pass pass = {
        .input = mw_input_create(fd),
        .log = mw_log_create(evidence),
        .tidier = {.opens = opens_a_line, .emit = take_line, .context = &pass},
        .line = 1,
        .stretch = ALWAYS_READ,
    };
    for (const struct mw_reader *const *reader = mw_readers; *reader; reader++)
        for (const char *const *sign = (*reader)->signs; *sign; sign++)
            mw_sieve_add(&pass.sieve, *sign, (*reader)->lead ?: LEAST_LEAD);
    mw_sieve_add(&pass.sieve, MW_TRACEBACK_SIGN, LEAST_LEAD);
    const bool had_text = read_blocks(&pass);
    mw_log_finish(pass.log);

    const char *trouble = mw_input_trouble(pass.input);
    if (trouble)
        mw_evidence_gap(evidence, "incomplete", NULL, "Not all of the log was read: %s.", trouble);
    if (pass.long_lines)
        mw_evidence_gap(evidence, "incomplete", NULL, "Skipped %s line%s of over 1 MiB.",
                        mw_count(pass.long_lines), mw_plural(pass.long_lines));
    struct mw_error *error = NULL;
    if (!evidence->processes.count)
        error = trouble    ? mw_error_create("cannot read %s: %s", name, trouble)
                : had_text ? nothing_found(name, &pass)
                           : mw_error_create("%s is empty", name);
    mw_input_destroy(pass.input);
    mw_sieve_deinit(&pass.sieve);
    mw_tidier_deinit(&pass.tidier);
    mw_buffer_deinit(&pass.text);
    return error;
}
