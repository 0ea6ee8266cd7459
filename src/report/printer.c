#include "report/printer.h"

#include "base/text.h"
#include "base/utf8.h"
#include "model/names.h"

enum { SHORTEST_FIT = 12 };

static void put(struct mw_printer *printer, enum mw_style style, const char *printable, size_t size)
{

    bool styled = printer->view->color && style != MW_PLAIN && size;
    if (styled)
        mw_buffer_printf(printer->out, "\033[%dm", (int)style);
    mw_buffer_add(printer->out, printable, size);
    if (styled)
        mw_buffer_puts(printer->out, "\033[0m");
    printer->column += mw_utf8_width(printable, size);
}

void mw_print(struct mw_printer *printer, enum mw_style style, const char *format, ...)
{
    mw_autobuffer text = {0};
    mw_autobuffer printable = {0};
    va_list arguments;
    va_start(arguments, format);
    mw_buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    mw_buffer_add_printable(&printable, text.bytes);
    put(printer, style, printable.bytes, printable.size);
}

void mw_print_newline(struct mw_printer *printer)
{
    while (printer->column && printer->out->size &&
           printer->out->bytes[printer->out->size - 1] == ' ')
        mw_buffer_resize(printer->out, printer->out->size - 1);
    mw_buffer_puts(printer->out, "\n");
    printer->column = 0;
    printer->lines++;
}

void mw_print_append(struct mw_printer *printer, struct mw_printer *lower)
{
    mw_buffer_add(printer->out, lower->out->bytes, lower->out->size);
    printer->lines += lower->lines;
    mw_vec_each (finding, &lower->left_over)
        mw_vec_push(&printer->left_over, *finding);
    mw_vec_deinit(&lower->left_over);
}

static const char *skip_characters(const char *text, size_t count)
{
    for (; *text && count; count--)
        while (mw_utf8_continues(*++text))
            ;
    return text;
}

void mw_print_fit(struct mw_printer *printer, enum mw_style style, const char *text,
                  size_t reserved)
{
    mw_autobuffer buffer = {0};
    mw_buffer_add_printable(&buffer, text);
    const char *printable = mw_buffer_text(&buffer);
    size_t taken = printer->column + reserved;
    size_t room = mw_max(printer->view->width - mw_min(taken, printer->view->width), SHORTEST_FIT);
    size_t width = mw_utf8_width(printable, buffer.size);
    if (width > room) {
        size_t head = (room - 3) / 2;
        put(printer, style, printable, (size_t)(skip_characters(printable, head) - printable));
        put(printer, style, "...", 3);
        printable = skip_characters(printable, width - (room - 3 - head));
    }
    put(printer, style, printable, strlen(printable));
}

void mw_add_truncated(struct mw_buffer *out, const char *text, size_t room)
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

/* A line is never broken between a size and its unit. */
static bool can_break(const char *at)
{
    return *at == ' ' && !(at[1] && mw_starts_with(at + 2, "iB"));
}

void mw_print_paragraph(struct mw_printer *printer, enum mw_style style, size_t indent,
                        const char *text)
{
    mw_autobuffer buffer = {0};
    mw_buffer_add_printable(&buffer, text);
    for (const char *rest = mw_buffer_text(&buffer); *rest; rest += strspn(rest, " ")) {
        if (printer->column < indent)
            mw_print(printer, MW_PLAIN, "%*s", (int)(indent - printer->column), "");
        size_t room = printer->view->width - mw_min(printer->column, printer->view->width);
        const char *end = skip_characters(rest, room);
        while (*end && !can_break(end) && end > rest)
            end--;
        if (end == rest) /* a word longer than the line stays whole */
            end = strchrnul(rest, ' ');
        put(printer, style, rest, (size_t)(end - rest));
        mw_print_newline(printer);
        rest = end;
    }
}

void mw_print_place(struct mw_printer *printer, mw_frame_id id)
{
    const struct mw_frame *frame = mw_frame_at(printer->blame->stacks, id);
    mw_autobuffer name = {0};
    mw_autobuffer location = {0};
    if (id)
        mw_add_location(&location, frame);
    else
        mw_print_fit(printer, MW_PLAIN, "the allocator, to hold the heap", 0);
    if (id && frame->function) {
        mw_add_short_name(&name, frame->function);
        mw_print_fit(printer, MW_BOLD, name.bytes, location.size + 2);
        mw_print(printer, MW_PLAIN, "%s", location.size ? "  " : "");
    }
    mw_print_line(printer, MW_PLAIN, "%s", mw_buffer_text(&location));
}

void mw_print_frame(struct mw_printer *printer, mw_frame_id id)
{
    mw_autobuffer text = {0};
    mw_add_frame(&text, mw_frame_at(printer->blame->stacks, id));
    const bool is_users = mw_blame_class(printer->blame, id) == MW_CLASS_USER;
    mw_print_line(printer, is_users ? MW_BOLD : MW_PLAIN, "%s", text.bytes);
}

void mw_print_omitted(struct mw_printer *printer, size_t count)
{
    if (count)
        mw_print_line(printer, MW_DIM, "  %s more; --format json lists them all.", mw_count(count));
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
