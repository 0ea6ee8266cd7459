/* The tree of retained sizes, as text. */
#include "report/printer.h"

enum { MOST_LINES = 30, LEAST_PERCENT = 2 };

void mw_print_retained(struct mw_printer *printer, const struct mw_process *process)
{
    const struct mw_look *look = process->looks.count ? mw_vec_last(&process->looks) : NULL;
    if (!look || !look->tree.count)
        return;
    mw_print_heading(printer, "What would be freed without each, after %s", mw_time(look->time));
    uint64_t whole = 0;
    mw_vec_each (branch, &look->tree)
        whole += branch->depth ? 0 : branch->retained.bytes;
    const size_t last_line = printer->lines + MOST_LINES;
    mw_vec_each (branch, &look->tree) {
        if (mw_percent(branch->retained.bytes, whole) < LEAST_PERCENT ||
            printer->lines >= last_line)
            continue;
        mw_autobuffer text = {0};
        if (branch->name)
            mw_buffer_printf(&text, "%s%s", branch->name,
                             branch->type || branch->count > 1 ? ": " : "");
        if (branch->count > 1)
            mw_buffer_printf(&text, "%s of ", mw_count(branch->count));
        mw_buffer_puts(&text, branch->type
                                  ?: branch->name && branch->count == 1 ? ""
                                                                        : "no known type");
        mw_print(printer, MW_PLAIN, "%12s  %*s", mw_bytes(branch->retained.bytes),
                 2 * (int)branch->depth, "");
        mw_print_fit(printer, branch->name ? MW_BOLD : MW_PLAIN, text.bytes, 0);
        mw_print_newline(printer);
    }
}
