/* The evidence for memory running out: a pool's map and contents, or the kernel's table of tasks.
 */
#include "base/text.h"
#include "evidence/names.h"
#include "render/page.h"

enum { MAP_ROWS = 4, MOST_COLUMNS = 100, MOST_ROWS = 10 };

static char cell_for(double used)
{
    return ".-=#"[(used > 0.001) + (used >= 0.5) + (used > 0.999)];
}

static void draw_extents(const struct mw_oom *oom, char *cells, size_t count)
{
    double total = 0;
    mw_vec_each (extent, &oom->map)
        total += (double)extent->bytes;
    const double cell_bytes = total / (double)count;
    const struct mw_extent *extent = oom->map.items;
    double left = (double)extent->bytes;
    for (size_t cell = 0; cell < count; cell++) {
        double used = 0;
        for (double room = cell_bytes; room > 0;) {
            const double part = extent == mw_vec_last(&oom->map) ? room : mw_min(room, left);
            used += extent->in_use ? part : 0;
            room -= part;
            if ((left -= part) <= 0 && extent < mw_vec_last(&oom->map))
                left = (double)(++extent)->bytes;
        }
        cells[cell] = cell_for(cell_bytes > 0 ? used / cell_bytes : 0);
    }
}

static void write_map(struct mw_page *page, const struct mw_oom *oom)
{
    char cells[MAP_ROWS * MOST_COLUMNS];
    size_t width = mw_min(page->view->width - 4, MOST_COLUMNS);
    size_t count = MAP_ROWS * width;
    if (oom->map.count) {
        draw_extents(oom, cells, count);
    } else {
        count = mw_min(strlen(oom->bar), sizeof cells);
        width = mw_min(width, MOST_COLUMNS / 2);
        for (size_t i = 0; i < count; i++)
            cells[i] = oom->bar[i] == '_' ? '.' : '#';
    }
    mw_page_heading(page, oom->map.count ? "The pool, by address"
                                         : "The pool, by the allocator's own bar");
    for (size_t at = 0; at < count; at += width) {
        mw_page_write(page, MW_PLAIN, "  %.*s", (int)mw_min(width, count - at), cells + at);
        mw_page_newline(page);
    }
    mw_page_write(page, MW_DIM,
                  oom->map.count ? "  # in use   = mostly in use   - mostly free   . free"
                                 : "  # in use, at least in part   . free");
    mw_page_newline(page);
    uint64_t holes = 0;
    mw_vec_each (extent, &oom->map)
        holes += !extent->in_use;
    if (holes) {
        mw_page_write(page, MW_PLAIN, "  %s hole%s; the largest is %s.", mw_count(holes),
                      mw_plural(holes), mw_bytes(oom->largest_free_bytes));
        mw_page_newline(page);
    }
}

static void write_figure(struct mw_page *page, uint64_t bytes, const char *meaning)
{
    if (!mw_known(bytes))
        return;
    mw_page_write(page, MW_PLAIN, "%12s  %s", mw_bytes(bytes), meaning);
    mw_page_newline(page);
}

static void write_figures(struct mw_page *page, const struct mw_oom *oom)
{
    if (!mw_known(oom->in_use_bytes))
        return;
    mw_page_heading(page, "At the failure");
    write_figure(page, oom->requested_bytes, "requested");
    write_figure(page, oom->in_use_bytes, "in use");
    if (oom->supplier != MW_DEVICE)
        write_figure(page, mw_rest(oom->held_bytes, oom->in_use_bytes),
                     "held by the allocator, but free");
    write_figure(page, oom->largest_free_bytes, "the largest hole in that");
    write_figure(page,
                 mw_rest(mw_min(oom->process_bytes, oom->counted_bytes), oom->held_bytes)
                     ?: MW_UNKNOWN,
                 "taken by this process outside the allocator");
    write_figure(page, oom->other_bytes,
                 oom->supplier == MW_SYSTEM ? "code, stacks and reservations"
                                            : "the rest of the process");
    write_figure(page, oom->device_free_bytes, "free on the device");
    write_figure(page, oom->limit_bytes, oom->limit_name ?: "the limit");
    if (oom->device_bytes != oom->limit_bytes)
        write_figure(page, oom->device_bytes, "the whole device");
}

static void write_sizes(struct mw_page *page, const struct mw_oom *oom)
{
    mw_page_heading(page, "Live buffers, by size");
    for (size_t i = 0; i < mw_min(oom->sizes.count, MOST_ROWS); i++) {
        const struct mw_size_class *size = &oom->sizes.items[i];
        mw_page_write(page, MW_PLAIN, "%12s  in %s of %s%s", mw_bytes(size->bytes),
                      mw_count(size->count), size->exact || size->count == 1 ? "" : "about ",
                      mw_bytes(size->bytes / size->count));
        mw_page_newline(page);
    }
}

static void write_holders(struct mw_page *page, const mw_holders *holders, const char *heading)
{
    mw_places places = mw_places_of(page->blame, holders);
    if (places.count)
        mw_page_heading(page, heading);
    for (size_t i = 0; i < mw_min(places.count, MOST_ROWS); i++) {
        const struct mw_holding *held = &places.items[i].holding;
        mw_page_write(page, MW_PLAIN, "%12s  %9s x %-10s  ", mw_bytes(held->bytes),
                      mw_count(held->blocks), mw_bytes(held->bytes / mw_max(held->blocks, 1)));
        mw_page_place(page, places.items[i].frame, 0);
        mw_page_newline(page);
    }
    mw_vec_deinit(&places);
}

static void write_buffers(struct mw_page *page, const struct mw_contents *contents,
                          const char *heading)
{
    if (contents->buffers.count)
        mw_page_heading(page, heading);
    for (size_t i = 0; i < mw_min(contents->buffers.count, MOST_ROWS); i++) {
        const struct mw_live_buffer *buffer = &contents->buffers.items[i];
        mw_page_write(page, MW_PLAIN, "%9s x %-10s  ", mw_count(buffer->count),
                      mw_bytes(buffer->bytes));
        if (buffer->label) {
            mw_page_fit(page, MW_PLAIN, buffer->label, page->view->width / 3);
            mw_page_write(page, MW_PLAIN, "  ");
        }
        mw_page_place(page, mw_place_of(page->blame, NULL, buffer->stack).frame, 0);
        mw_page_newline(page);
    }
}

void mw_page_pool(struct mw_page *page, const struct mw_process *process,
                  const struct mw_domain *domain)
{
    const struct mw_pool_use *pool = domain->pool;
    const char *when = mw_moment_phrase(process, MW_AT_END);
    mw_autofree char *figures = mw_format("%s %s", domain->name, when);
    mw_autofree char *buffers = mw_format("The largest live buffers of %s", figures);
    if (pool->held_bytes) {
        mw_page_heading(page, figures);
        write_figure(page, pool->held_bytes, "held");
        write_figure(page, domain->usage.at[MW_AT_END].bytes, "live");
        write_figure(page, pool->idle_bytes, "idle");
    }
    if (!process->teardown_time)
        write_holders(page, &pool->contents.freers, "Who freed what lies idle");
    write_buffers(page, &pool->contents, buffers);
}

static void write_plan(struct mw_page *page, const struct mw_oom *oom)
{
    mw_page_heading(page, "The largest buffers of the computation that failed");
    for (size_t i = 0; i < mw_min(oom->plan.count, MOST_ROWS); i++) {
        const struct mw_planned_buffer *buffer = &oom->plan.items[i];
        mw_autobuffer text = {0};
        mw_buffer_printf(&text, "%s  %s  ", buffer->shape ?: "?",
                         buffer->use == MW_INPUT ? "input" : buffer->label ?: "");
        if (buffer->frame)
            mw_add_frame(&text, mw_frame_at(page->blame->stacks, buffer->frame));
        mw_page_write(page, MW_PLAIN, "%12s  ", mw_bytes(buffer->bytes));
        mw_page_fit(page, MW_PLAIN, text.bytes, 0);
        mw_page_newline(page);
    }
}

void mw_page_oom(struct mw_page *page, const struct mw_oom *oom)
{
    write_figures(page, oom);
    if (oom->map.count || oom->bar)
        write_map(page, oom);
    write_holders(page, &oom->holders, "What was live then");
    write_buffers(page, &oom->contents, "The largest live buffers then");
    write_holders(page, &oom->contents.freers, "Who had freed what lay idle");
    if (oom->sizes.count)
        write_sizes(page, oom);
    if (oom->plan.count)
        write_plan(page, oom);
    if (oom->stack) {
        mw_page_heading(page, "The failing call");
        mw_page_stack(page, oom->stack, 2);
    }
}

void mw_page_kill(struct mw_page *page, const struct mw_process *process)
{
    const struct mw_kill *kill = process->kill;
    if (mw_known(kill->anonymous_bytes)) {
        mw_page_heading(page, "What it had resident");
        write_figure(page, kill->anonymous_bytes, "its own: heap, stacks and anonymous mappings");
        write_figure(page, kill->file_bytes, "mapped from files");
        write_figure(page, kill->shared_bytes, "shared memory");
    }
    if (kill->cgroup) {
        mw_page_heading(page, "The cgroup");
        mw_page_paragraph(page, MW_PLAIN, 2, kill->cgroup);
    }
    if (kill->tasks.count)
        mw_page_heading(page, "The largest processes at that moment");
    for (size_t i = 0; i < mw_min(kill->tasks.count, MOST_ROWS); i++) {
        const struct mw_neighbour *task = &kill->tasks.items[i];
        mw_page_write(page, task->pid == process->pid ? MW_BOLD : MW_PLAIN, "%12s %7u  %s%s",
                      mw_bytes(task->bytes), task->pid, task->name ?: "?",
                      task->pid == process->pid ? "  (killed)" : "");
        mw_page_newline(page);
    }
}

void mw_page_residency(struct mw_page *page, const struct mw_residency *residency)
{
    static const char *const meanings[MW_PART_COUNT] = {
        [MW_PART_LIVE_HEAP] = "live heap blocks",
        [MW_PART_FREE_HEAP] = "free space that malloc keeps, and its headers",
        [MW_PART_MAPPINGS] = "anonymous mappings",
        [MW_PART_FILES] = "files: code, static data, mapped files",
        [MW_PART_STACKS] = "stacks",
        [MW_PART_PROBE] = "memwhy's own tables",
        [MW_PART_OTHER] = "the remainder",
    };
    mw_autofree char *heading = mw_format("Resident after %s: %s", mw_time(residency->time),
                                          mw_bytes(mw_residency_total(residency)));
    mw_page_heading(page, heading);
    for (size_t part = 0; part < MW_PART_COUNT; part++)
        write_figure(page, residency->parts[part], meanings[part]);
}
