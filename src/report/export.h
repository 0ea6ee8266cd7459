/* What the formats that hold one domain's stacks share. */
#pragma once

#include "analysis/totals.h"
#include "base/text.h"
#include "report/report.h"

struct mw_export {
    const struct mw_process *process;
    struct mw_domain domain; /* empty if the process has none of that name */
    bool owns_sites;
};

/* By default the main process's heap. A checker's log has only the blocks that were left. */
static inline struct mw_export mw_export_of(const struct mw_view *view)
{
    const struct mw_process *process = view->process ?: view->evidence->processes.items;
    const struct mw_domain *domain = mw_process_domain(process, view->domain ?: MW_HEAP);
    if (domain || !process->check)
        return (struct mw_export){process, domain ? *domain : (struct mw_domain){MW_HEAP}};
    return (struct mw_export){process, mw_domain_of_leaks(process->check, UINT32_MAX), true};
}

static inline void mw_export_deinit(struct mw_export *export)
{
    if (export->owns_sites)
        mw_vec_deinit(&export->domain.sites);
}

/* Otherwise malloc would be the one function that holds anything. */
static inline mw_stack mw_without_hooks(const struct mw_stacks *stacks, mw_stack stack)
{
    const struct mw_stack_node *nodes = stacks->nodes.items;
    while (nodes[stack].caller && mw_frame_at(stacks, nodes[stack].frame)->role == MW_ROLE_HOOK)
        stack = nodes[stack].caller;
    return stack;
}
