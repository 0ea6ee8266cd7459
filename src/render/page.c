#include "render/page.h"

#include "base/text.h"
#include "base/utf8.h"
#include "evidence/names.h"

enum { SHORTEST_FIT = 12 };

static void put(struct mw_page *page, enum mw_style style, const char *printable, size_t size)
{
    static const char *const codes[] = {NULL, "1", "2", "33", "36", "35", "32", "34"};
    bool styled = page->view->color && style != MW_PLAIN && size;
    if (styled)
        mw_buffer_printf(page->out, "\033[%sm", codes[style]);
    mw_buffer_add(page->out, printable, size);
    if (styled)
        mw_buffer_puts(page->out, "\033[0m");
    page->column += mw_utf8_width(printable, size);
}

void mw_page_write(struct mw_page *page, enum mw_style style, const char *format, ...)
{
    mw_autobuffer text = {0};
    mw_autobuffer printable = {0};
    va_list arguments;
    va_start(arguments, format);
    mw_buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    mw_buffer_add_printable(&printable, text.bytes);
    put(page, style, printable.bytes, printable.size);
}

void mw_page_newline(struct mw_page *page)
{
    while (page->column && page->out->size && page->out->bytes[page->out->size - 1] == ' ')
        mw_buffer_resize(page->out, page->out->size - 1);
    mw_buffer_puts(page->out, "\n");
    page->column = 0;
    page->lines++;
}

void mw_page_heading(struct mw_page *page, const char *heading)
{
    mw_page_newline(page);
    mw_page_write(page, MW_BOLD, "%s", heading);
    mw_page_newline(page);
}

static const char *skip_characters(const char *text, size_t count)
{
    for (; *text && count; count--)
        while (mw_utf8_continues(*++text))
            ;
    return text;
}

void mw_page_fit(struct mw_page *page, enum mw_style style, const char *text, size_t reserved)
{
    mw_autobuffer buffer = {0};
    mw_buffer_add_printable(&buffer, text);
    const char *printable = mw_buffer_text(&buffer);
    size_t taken = page->column + reserved;
    size_t room = mw_max(page->view->width - mw_min(taken, page->view->width), SHORTEST_FIT);
    size_t width = mw_utf8_width(printable, buffer.size);
    if (width > room) {
        size_t head = (room - 3) / 2;
        put(page, style, printable, (size_t)(skip_characters(printable, head) - printable));
        put(page, style, "...", 3);
        printable = skip_characters(printable, width - (room - 3 - head));
    }
    put(page, style, printable, strlen(printable));
}

void mw_add_start(struct mw_buffer *out, const char *text, size_t room)
{
    mw_buffer_puts(out, text);
    if (out->size <= room)
        return;
    size_t size = room - strlen("...");
    while (mw_utf8_continues(out->bytes[size]))
        size--;
    mw_buffer_resize(out, size);
    mw_buffer_puts(out, "...");
}

/* A size keeps its unit. */
static bool can_break(const char *at)
{
    return *at == ' ' && !(at[1] && mw_starts_with(at + 2, "iB"));
}

void mw_page_paragraph(struct mw_page *page, enum mw_style style, size_t indent, const char *text)
{
    mw_autobuffer buffer = {0};
    mw_buffer_add_printable(&buffer, text);
    for (const char *rest = mw_buffer_text(&buffer); *rest; rest += strspn(rest, " ")) {
        if (page->column < indent)
            mw_page_write(page, MW_PLAIN, "%*s", (int)(indent - page->column), "");
        size_t room = page->view->width - mw_min(page->column, page->view->width);
        const char *end = skip_characters(rest, room);
        while (*end && !can_break(end) && end > rest)
            end--;
        if (end == rest) /* a word longer than the line stays whole */
            end = strchrnul(rest, ' ');
        put(page, style, rest, (size_t)(end - rest));
        mw_page_newline(page);
        rest = end;
    }
}

void mw_page_place(struct mw_page *page, mw_frame_id frame_id, size_t reserved)
{
    if (!frame_id) {
        mw_page_fit(page, MW_PLAIN, "the allocator, to hold the heap", reserved);
        return;
    }
    const struct mw_frame *frame = mw_frame_at(page->blame->stacks, frame_id);
    mw_autobuffer name = {0};
    mw_autobuffer location = {0};
    mw_add_location(&location, frame);
    if (frame->function) {
        mw_add_short_name(&name, frame->function);
        mw_page_fit(page, MW_BOLD, name.bytes, reserved + location.size + 2);
        mw_page_write(page, MW_PLAIN, "%s", location.size ? "  " : "");
    }
    mw_page_write(page, MW_PLAIN, "%s", mw_buffer_text(&location));
}

const char *mw_domain_title(const struct mw_domain *domain)
{
    return mw_equal(domain->name, MW_HEAP) ? "Heap" : domain->name;
}

const char *mw_moment_phrase(const struct mw_process *process, enum mw_moment moment)
{
    return moment == MW_AT_PEAK            ? "at the peak"
           : process->ending == MW_RUNNING ? "now"
                                           : "at the end";
}
