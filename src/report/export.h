/* Helpers for the formats that export one domain's stacks. */
#pragma once

#include "analysis/totals.h"
#include "base/text.h"
#include "report/report.h"

static inline const struct mw_process *mw_exported_process(const struct mw_view *view)
{
    return view->process ?: view->evidence->processes.items;
}

/* Returns the chosen domain, by default the heap. If the process lacks it, returns `leaks`, which
 * has a checker's leak records or is empty. The caller always frees `leaks->sites`. */
static inline const struct mw_domain *mw_exported_domain(const struct mw_view *view,
                                                         struct mw_domain *leaks)
{
    const struct mw_process *process = mw_exported_process(view);
    const struct mw_domain *domain = mw_process_domain(process, view->domain ?: MW_HEAP);
    *leaks = domain || !process->check ? (struct mw_domain){MW_HEAP}
                                       : mw_domain_of_leaks(process->check, UINT32_MAX);
    return domain ?: leaks;
}

/* Appends printable text, with each `reserved` character replaced by an underscore. */
static inline void mw_add_unreserved(struct mw_buffer *out, const char *text, const char *reserved)
{
    size_t at = out->size;
    for (mw_buffer_add_printable(out, text); at < out->size; at++)
        if (strchr(reserved, out->bytes[at]))
            out->bytes[at] = '_';
}

/* Drops the innermost hook frames. Otherwise viewers would attribute every byte to malloc. */
static inline mw_stack mw_without_hooks(const struct mw_stacks *stacks, mw_stack stack)
{
    const struct mw_stack_node *nodes = stacks->nodes.items;
    while (nodes[stack].caller && mw_frame_at(stacks, nodes[stack].frame)->role == MW_ROLE_HOOK)
        stack = nodes[stack].caller;
    return stack;
}
