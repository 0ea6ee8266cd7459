/* The first screen of an answer that leads with a verdict: what was found, what to do next, and
 * what is not known. */
#include "base/text.h"
#include "render/page.h"

enum { LEAST_GAP_LINES = 3 };

static bool is_about(const struct mw_finding *finding, const struct mw_process *process)
{
    return !finding->process || finding->process == process;
}

void mw_page_event(struct mw_page *page, const struct mw_process *process)
{
    mw_page_write(page, MW_DIM, "#%zu, line %s",
                  (size_t)(process - page->view->evidence->processes.items) + 1,
                  mw_count(process->log_line));
    if (process->log_label)
        mw_page_write(page, MW_DIM, ", %.40s", process->log_label);
    if (process->pid && !process->kill)
        mw_page_write(page, MW_DIM, ", pid %u", process->pid);
}

static void write_others(struct mw_page *page, const struct mw_process *process)
{
    const struct mw_evidence *evidence = page->view->evidence;
    if (!process->log_format || evidence->processes.count < 2)
        return;
    size_t alike = 0;
    mw_vec_each (other, &evidence->processes)
        alike += other != process && other->verdict == process->verdict;
    const size_t others = evidence->processes.count - 1;
    mw_page_write(page, MW_DIM, "  This is event ");
    mw_page_event(page, process);
    mw_page_write(page, MW_DIM, ".");
    mw_page_newline(page);
    mw_page_write(page, MW_DIM, "  The log has %s more, listed below", mw_count(others));
    if (alike)
        mw_page_write(page, MW_DIM, "; %s %s the same verdict",
                      alike == others ? (others > 1 ? "all" : "it") : mw_count(alike),
                      alike == 1 ? "has" : "have");
    mw_page_write(page, MW_DIM, ".");
    mw_page_newline(page);
}

static void write_lines(struct mw_page *page, const struct mw_finding *finding)
{
    for (size_t i = 0; i < mw_countof(finding->lines); i++) {
        const struct mw_frame *frame = mw_frame_at(page->blame->stacks, finding->lines[i]);
        if (!finding->lines[i] || !frame->source || !frame->file)
            continue;
        mw_page_write(page, MW_DIM, "      %s:%u  ", mw_basename(frame->file), frame->line);
        mw_autobuffer text = {0};
        mw_add_start(&text, frame->source,
                     page->view->width - mw_min(page->column, page->view->width / 2));
        mw_page_write(page, MW_BOLD, "%s", text.bytes);
        mw_page_newline(page);
    }
}

void mw_page_findings(struct mw_page *page, const struct mw_process *process, bool gaps,
                      size_t last_line)
{
    bool is_full = false;
    bool is_first = true;
    mw_vec_each (finding, &page->view->evidence->findings) {
        if (!is_about(finding, process) || finding->is_gap != gaps ||
            mw_equal(finding->kind, MW_PEAK_FINDING))
            continue;
        if (finding->is_detail) {
            mw_vec_push(&page->left_over, finding);
            continue;
        }
        const struct mw_page before = *page;
        const size_t size = page->out->size;
        if (gaps)
            mw_page_finding(page, finding);
        else
            mw_page_paragraph(page, mw_equal(finding->kind, "noise") ? MW_DIM : MW_PLAIN, 2,
                              finding->summary);
        write_lines(page, finding);
        is_full |= page->lines > last_line && (!is_first || mw_is_recorded(process));
        is_first = false;
        if (is_full) {
            *page = before;
            mw_buffer_resize(page->out, size);
            mw_vec_push(&page->left_over, finding);
        }
    }
}

static void write_advice(struct mw_page *page, const struct mw_process *process)
{
    mw_vec_each (finding, &page->view->evidence->findings) {
        if (is_about(finding, process) && !finding->is_gap && finding->advice) {
            if (!mw_is_recorded(process))
                mw_page_newline(page);
            mw_page_write(page, MW_BOLD, "  Next: ");
            mw_page_paragraph(page, MW_PLAIN, 2, finding->advice);
            return;
        }
    }
}

static void write_unknowns(struct mw_page *page, const struct mw_process *process)
{
    const size_t size = page->out->size;
    mw_page_newline(page);
    mw_page_findings(page, process, true, page->lines + LEAST_GAP_LINES);
    write_others(page, process);
    if (page->out->size == size + 1) {
        mw_buffer_resize(page->out, size);
        page->lines--;
    }
}

static void write_subject(struct mw_page *page, const struct mw_process *process)
{
    const size_t count = process->threads->all.count;
    const size_t others = page->view->evidence->processes.count - 1;
    mw_autobuffer facts = {0};
    mw_buffer_printf(&facts, " (pid %u, %s thread%s)", process->pid, mw_count(count),
                     mw_plural(count));
    if (others)
        mw_buffer_printf(&facts, " and %s more", mw_count(others));
    mw_page_write(page, MW_DIM, "  ");
    mw_page_fit(page, MW_DIM, process->command ?: "?", facts.size);
    mw_page_write(page, MW_DIM, "%s", facts.bytes);
    mw_page_newline(page);
}

void mw_page_verdict(struct mw_page *page, const struct mw_process *process, size_t last_line)
{
    /* The lower part is set first, since the findings get whatever room it leaves. */
    mw_autobuffer lower_text = {0};
    struct mw_page lower = {page->view, page->blame, &lower_text};
    if (!mw_is_recorded(process) || (process->verdict && process->verdict != MW_VERDICT_CLEAN))
        write_advice(&lower, process);
    if (!mw_is_recorded(process))
        write_unknowns(&lower, process);

    const struct mw_evidence *evidence = page->view->evidence;
    const bool is_of_all = evidence->headline && !page->view->process;
    const char *words = is_of_all ? evidence->headline : process->headline;
    const enum mw_verdict verdict = is_of_all ? evidence->verdict : process->verdict;
    mw_autofree char *headline =
        verdict ? mw_format("%s (%s)", words, mw_verdict_name(verdict)) : mw_format("%s", words);
    mw_page_paragraph(page, MW_BOLD, 0, headline);
    if (process->is_snapshot)
        write_subject(page, process);
    if (!mw_is_recorded(process))
        mw_page_newline(page);
    mw_page_findings(page, process, false, last_line - mw_min(lower.lines, last_line));
    mw_buffer_add(page->out, lower_text.bytes, lower_text.size);
    page->lines += lower.lines;
    mw_vec_each (finding, &lower.left_over)
        mw_vec_push(&page->left_over, *finding);
    mw_vec_deinit(&lower.left_over);
}
