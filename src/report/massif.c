/* Massif's file format, for ms_print and massif-visualizer. Every tick is a snapshot; the peak and
 * the end have a tree. Sizes are the requested ones, so there are no "extra" bytes. */
#include <inttypes.h>

#include "report/export.h"

struct exporter {
    const struct mw_view *view;
    const struct mw_domain *domain;
    struct mw_buffer *out;
    unsigned snapshots;
    uint64_t time; /* of the last snapshot */
    uint64_t time_unit;
};

/* ms_print treats "#" as the start of a comment, and the names of lambdas contain it. */
#define RESERVED "#"

static void write_frame(struct mw_buffer *out, const struct mw_frame *frame)
{
    mw_autobuffer text = {0};
    mw_buffer_printf(&text, "0x%" PRIX64 ": %s", frame->address, frame->function ?: "???");
    if (frame->file && frame->line)
        mw_buffer_printf(&text, " (%s:%" PRIu32 ")", mw_basename(frame->file), frame->line);
    else if (frame->module)
        mw_buffer_printf(&text, " (in %s)", frame->module);
    mw_add_unreserved(out, text.bytes, RESERVED);
}

static void write_tree(struct exporter *exporter, enum mw_moment moment)
{
    const struct mw_tree_options options = {moment, MW_TOWARD_CALLERS,
                                            exporter->view->tree.threshold};
    mw_autovec mw_tree tree =
        mw_tree_build(&exporter->view->diagnosis->blame, exporter->domain, &options);
    struct mw_buffer *out = exporter->out;
    mw_vec_each (node, &tree) {
        mw_buffer_printf(out, "%*sn%" PRIu32 ": %" PRIu64 " ", (int)node->depth, "", node->children,
                         node->bytes);
        if (node->depth == 0)
            mw_buffer_puts(out, "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.");
        else if (node->folded)
            mw_buffer_printf(out, "in %" PRIu32 " %s below massif's threshold (%.2f%%)",
                             node->folded, node->folded == 1 ? "place," : "places, all",
                             options.threshold);
        else
            write_frame(out, mw_frame_at(&exporter->view->evidence->stacks, node->frame));
        mw_buffer_puts(out, "\n");
    }
}

static void write_snapshot(struct exporter *exporter, uint64_t time, uint64_t bytes,
                           const char *tree)
{
    exporter->time = mw_max(exporter->time, time);
    mw_buffer_printf(exporter->out,
                     "#-----------\nsnapshot=%u\n#-----------\ntime=%" PRIu64
                     "\nmem_heap_B=%" PRIu64 "\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=%s\n",
                     exporter->snapshots++, exporter->time / exporter->time_unit, bytes, tree);
}

static void write_moment(struct exporter *exporter, uint64_t time, enum mw_moment moment)
{
    write_snapshot(exporter, time, exporter->domain->usage.at[moment].bytes,
                   moment == MW_AT_PEAK ? "peak" : "detailed");
    write_tree(exporter, moment);
}

void mw_render_massif(const struct mw_view *view, struct mw_buffer *out)
{
    const struct mw_process *process = mw_exported_process(view);
    const char *name = view->domain ?: MW_HEAP;
    const struct mw_domain *domain = mw_process_domain(process, name);
    struct exporter exporter = {view, domain, out,
                                .time_unit = process->clock == MW_NANOSECONDS ? MW_MILLISECOND : 1};
    static const char *const units[] = {"ms", "i", "B"};
    mw_buffer_puts(out, "desc: memwhy, domain ");
    mw_add_unreserved(out, name, RESERVED);
    mw_buffer_puts(out, "\ncmd: ");
    mw_add_unreserved(out, process->command ?: "?", RESERVED);
    mw_buffer_printf(out, "\ntime_unit: %s\n", units[process->clock]);
    write_snapshot(&exporter, 0, 0, "empty");
    if (!domain)
        return;
    bool peak_written = false;
    mw_vec_each (tick, &domain->timeline) {
        if (!peak_written && tick->time > domain->peak_time) {
            write_moment(&exporter, domain->peak_time, MW_AT_PEAK);
            peak_written = true;
        }
        write_snapshot(&exporter, tick->time, tick->bytes, "empty");
        /* Viewers hold a value until the next one, which would widen a spike before a pause. */
        if (tick->last_bytes != tick->bytes && tick != mw_vec_last(&domain->timeline) &&
            tick[1].time - tick->time > process->end_time / 64)
            write_snapshot(&exporter, tick->time, tick->last_bytes, "empty");
    }
    if (!peak_written)
        write_moment(&exporter, domain->peak_time, MW_AT_PEAK);
    write_moment(&exporter, process->end_time, MW_AT_END);
}
