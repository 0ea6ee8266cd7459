/* Goes through a log in blocks of whole lines. A block is read only if it, or a neighbour, holds a
 * sign of some format; the rest cost one pass of the sieve. */
#include "logs/logs.h"

#include "logs/input.h"
#include "logs/sieve.h"
#include "logs/streams.h"

enum { BLOCK = 256 << 10, LONGEST_LINE = 1 << 20, BLOCKS_ALWAYS_READ = 2 };

struct block {
    struct mw_buffer text;
    uint64_t first_line;
    bool was_read;
};

struct pass {
    struct mw_input *input;
    struct mw_log *log;
    struct mw_sieve sieve;
    struct mw_tidier tidier;
    struct mw_buffer rest; /* the start of the next block's first line */
    uint64_t line;
    uint64_t long_lines;
    bool recognised; /* something in the last block */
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
    pass->recognised |= mw_log_take(pass->log, line);
}

/* The size of the whole lines in the text, of which the first `known` bytes have no end. */
static size_t whole_lines(const struct mw_buffer *text, size_t known)
{
    const char *end = memrchr(text->bytes + known, '\n', text->size - known);
    /* A CR at the very end may be half of a CRLF. */
    if (!end && text->size > known + 1)
        end = memrchr(text->bytes + known, '\r', text->size - known - 1);
    return end ? (size_t)(end - text->bytes) + 1 : 0;
}

/* Leaves what follows the end of the line. Returns false if the input ends first. */
static bool skip_long_line(struct pass *pass, struct mw_buffer *text)
{
    pass->long_lines++;
    for (mw_buffer_resize(text, 0); mw_input_read(pass->input, text); mw_buffer_resize(text, 0)) {
        const char *end =
            memchr(text->bytes, '\n', text->size) ?: memchr(text->bytes, '\r', text->size);
        if (end) {
            const size_t size = text->size - (size_t)(end - text->bytes);
            memmove(text->bytes, end, size);
            mw_buffer_resize(text, size);
            return true;
        }
    }
    return false;
}

/* Returns false if there is no more. */
static bool next_block(struct pass *pass, struct block *block)
{
    struct mw_buffer *text = &block->text;
    mw_buffer_resize(text, 0);
    mw_buffer_add(text, pass->rest.bytes, pass->rest.size);
    mw_buffer_resize(&pass->rest, 0);
    for (size_t searched = 0; mw_input_read(pass->input, text);) {
        if (text->size < BLOCK)
            continue;
        const size_t size = whole_lines(text, searched);
        if (size) {
            mw_buffer_add(&pass->rest, text->bytes + size, text->size - size);
            mw_buffer_resize(text, size);
            break;
        }
        searched = text->size > LONGEST_LINE ? 0 : text->size - 1;
        if (!searched && !skip_long_line(pass, text))
            break;
    }
    block->first_line = pass->line;
    block->was_read = false;
    const char *end = mw_buffer_text(text) + text->size;
    for (const char *at = mw_buffer_text(text); (at = memchr(at, '\n', (size_t)(end - at))); at++)
        pass->line++;
    return text->size;
}

static void read_block(struct pass *pass, struct block *block)
{
    mw_tidy(&pass->tidier, block->text.bytes, block->text.size, block->first_line);
    block->was_read = true;
}

/* Returns whether there was any text. */
static bool read_blocks(struct pass *pass)
{
    struct block blocks[2] = {{.was_read = true}, {.was_read = true}};
    size_t count = 0;
    for (; next_block(pass, &blocks[count % 2]); count++) {
        struct block *block = &blocks[count % 2];
        struct block *previous = &blocks[(count + 1) % 2];
        const bool has_sign = mw_sieve_finds(&pass->sieve, block->text.bytes, block->text.size);
        if (has_sign && !previous->was_read)
            read_block(pass, previous); /* a traceback comes before its message */
        if (has_sign || pass->recognised || count < BLOCKS_ALWAYS_READ) {
            pass->recognised = false;
            read_block(pass, block);
        } else if (previous->was_read) {
            mw_tidier_flush(&pass->tidier);
            mw_log_skip(pass->log);
        }
    }
    mw_tidier_flush(&pass->tidier);
    mw_buffer_deinit(&blocks[0].text);
    mw_buffer_deinit(&blocks[1].text);
    return count || pass->long_lines;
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
    };
    for (const struct mw_reader *const *reader = mw_readers; *reader; reader++)
        for (const char *const *sign = (*reader)->signs; *sign; sign++)
            mw_sieve_add(&pass.sieve, *sign);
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
    mw_buffer_deinit(&pass.rest);
    return error;
}
