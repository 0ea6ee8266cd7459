/* Folded stacks, for flame graph tools and speedscope: "outer;inner BYTES". */
#include <inttypes.h>

#include "model/names.h"
#include "report/export.h"

/* The format has no escapes, and some readers take '#' for a comment. */
static char *label_of(const struct mw_frame *frame)
{
    mw_autobuffer name = {0};
    mw_add_frame(&name, frame);
    struct mw_buffer label = {0};
    mw_add_unreserved(&label, name.size ? name.bytes : "???", ";#");
    return label.bytes;
}

void mw_render_folded(const struct mw_view *view, struct mw_buffer *out)
{
    const struct mw_stacks *stacks = &view->evidence->stacks;
    struct mw_domain leaks;
    const struct mw_domain *domain = mw_exported_domain(view, &leaks);
    char **labels = mw_zalloc(stacks->frames.count, sizeof *labels);
    mw_autovec mw_frame_list frames = {0};
    mw_vec_each (site, &domain->sites) {
        const uint64_t bytes = site->usage.at[view->tree.moment].bytes;
        if (!bytes)
            continue;
        frames.count = 0;
        mw_stack_unfold(stacks, mw_without_hooks(stacks, site->stack), &frames);
        for (size_t at = frames.count; at-- > 0;) {
            const mw_frame_id id = frames.items[at];
            mw_buffer_puts(out, labels[id] ?: (labels[id] = label_of(mw_frame_at(stacks, id))));
            mw_buffer_puts(out, at ? ";" : "");
        }
        mw_buffer_printf(out, "%s %" PRIu64 "\n", frames.count ? "" : "???", bytes);
    }
    for (size_t id = 0; id < stacks->frames.count; id++)
        free(labels[id]);
    free(labels);
    mw_vec_deinit(&leaks.sites);
}
