#include "sources/logs/tidy.h"

enum { LIKENESS = 4, LONGEST_JOINED = 1 << 20 };

/* Lines that start alike have a prefix in common, even if it is not one that we know. */
static bool start_alike(const char *a, const char *b)
{
    bool has_letter = false;
    for (size_t i = 0; i < LIKENESS; i++) {
        if (!a[i] || !(a[i] == b[i] || (mw_is_digit(a[i]) && mw_is_digit(b[i]))))
            return false;
        has_letter |= !strchr(" \t:@-0123456789", a[i]);
    }
    return has_letter;
}

static void mark_openers(struct mw_tidier *tidier)
{
    const char *previous = "";
    mw_vec_each (line, &tidier->lines.all) {
        const char *text = tidier->lines.text.bytes + line->offset;
        const struct mw_prefix prefix = mw_prefix_of(text, tidier->numbering);
        struct mw_match match; /* an editor's line number before a frame */
        line->opens = !*text || prefix.is_certain || start_alike(previous, text) ||
                      mw_scan(text, "```", NULL) || tidier->opens(prefix.rest) ||
                      (mw_scan(text, "%n #", &match) && tidier->opens(match.end - 1));
        previous = text;
    }
}

void mw_tidier_flush(struct mw_tidier *tidier)
{
    if (!tidier->has_pending)
        return;
    struct mw_buffer *pending = &tidier->pending;
    while (pending->size && mw_is_blank(pending->bytes[pending->size - 1]))
        mw_buffer_resize(pending, pending->size - 1);
    struct mw_prefix prefix = mw_prefix_of(pending->bytes, tidier->numbering);
    const char *inside = mw_drop_bars((char *)prefix.rest);
    if (inside != prefix.rest)
        prefix.rest = mw_prefix_of(inside, MW_UNNUMBERED).rest;
    tidier->emit(tidier->context,
                 &(struct mw_line){prefix.rest, prefix.label, tidier->pending_number});
    mw_buffer_resize(pending, 0);
    tidier->has_pending = false;
}

void mw_tidy(struct mw_tidier *tidier, const char *block, size_t size, uint64_t number)
{
    mw_undress(block, size, number, &tidier->lines);
    if (tidier->lines.all.count > 1)
        tidier->numbering = mw_numbering_guess(&tidier->lines);
    mark_openers(tidier);
    const struct mw_wrapping wrapping = mw_wrapping_guess(&tidier->lines);
    mw_vec_each (line, &tidier->lines.all) {
        const char *text = tidier->lines.text.bytes + line->offset;
        const char *joint = NULL;
        if (tidier->has_pending && !line->opens && tidier->pending.size < LONGEST_JOINED)
            joint = mw_wrapping_joint(wrapping, tidier->pending.bytes + tidier->last_piece, text);
        if (!joint) {
            mw_tidier_flush(tidier);
            tidier->pending_number = line->number;
            tidier->has_pending = true;
        }
        mw_buffer_puts(&tidier->pending, joint ?: "");
        tidier->last_piece = tidier->pending.size;
        mw_buffer_puts(&tidier->pending, text);
    }
}

void mw_tidier_deinit(struct mw_tidier *tidier)
{
    mw_buffer_deinit(&tidier->lines.text);
    mw_buffer_deinit(&tidier->lines.unfinished);
    mw_vec_deinit(&tidier->lines.all);
    mw_buffer_deinit(&tidier->pending);
}
