/* The tree of retained sizes and the table by type, as text. */
#include "analysis/changes.h"
#include "report/printer.h"

enum { MOST_LINES = 30, MOST_TYPES = 12, LEAST_PERCENT = 2 };

void mw_print_retained(struct mw_printer *printer, const struct mw_process *process)
{
    const struct mw_look *look = process->looks.count ? mw_vec_last(&process->looks) : NULL;
    if (!look || !look->tree.count)
        return;
    if (mw_is_snapshot(process))
        mw_print_heading(printer, "What would be freed without each");
    else
        mw_print_heading(printer, "What would be freed without each, after %s",
                         mw_time(look->time));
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

void mw_print_types(struct mw_printer *printer, const struct mw_process *process)
{
    const struct mw_look *look = process->looks.count ? mw_vec_last(&process->looks) : NULL;
    if (!look || !look->types.count)
        return;
    const bool has_changes = process->looks.count > 1;
    mw_print_heading(printer, "By type: bytes%s and count", has_changes ? ", their change" : "");
    for (size_t at = 0; at < mw_min(look->types.count, MOST_TYPES); at++) {
        const struct mw_type_total *total = &look->types.items[at];
        mw_print(printer, MW_PLAIN, "%12s", mw_bytes(total->bytes));
        const struct mw_type_total *before = has_changes ? mw_same_type_in(look - 1, total) : NULL;
        const int64_t change = before ? mw_signed_change(before->bytes, total->bytes) : 0;
        mw_autofree char *text =
            mw_format("%c%s", change < 0 ? '-' : '+', mw_bytes((uint64_t)llabs(change)));
        if (has_changes)
            mw_print(printer, MW_WARNING, " %13s", !before ? "new" : change ? text : "");
        mw_print(printer, MW_PLAIN, " %12s  ", mw_count(total->count));
        if (total->type)
            mw_print_fit(printer, MW_PLAIN, total->type, 0);
        else
            mw_print(printer, MW_DIM, "untyped, of %s", mw_bytes(total->block_size));
        mw_print_newline(printer);
    }
}
