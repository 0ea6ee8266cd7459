/* Threads, those that matter first. Equal stacks are shown once. An idle thread's is left out of a
 * log's answer, and beside a deadlock. */
#include "model/names.h"
#include "report/printer.h"

enum { MOST_NAMED = 8, MOST_GROUPS = 40 };

static int by_role(const void *a, const void *b)
{
    const struct mw_thread *one = *(const struct mw_thread *const *)a;
    const struct mw_thread *other = *(const struct mw_thread *const *)b;
    return mw_compare(one->role, other->role) ?: mw_compare(one->stack, other->stack) ?: mw_compare(one->process, other->process) ?: mw_compare(one, other);
}

/* Where an idle thread is: its innermost frame that is neither waiting nor interpreting. */
static void add_idle_place(struct mw_buffer *out, const struct mw_blame *blame,
                           const struct mw_thread *thread)
{
    if (!thread->caller)
        return;
    const mw_frame_id own = thread->sighting.wait ? mw_blame_own_line(blame, thread->stack) : 0;
    const struct mw_component *component = own ? NULL : mw_blame_component(blame, thread->caller);
    mw_buffer_puts(out, " in ");
    if (component)
        mw_buffer_puts(out, component->name);
    else
        mw_add_frame(out, mw_frame_at(blame->stacks, own ?: thread->caller));
}

static void write_group(struct mw_printer *printer, const struct mw_thread *const *group,
                        size_t count)
{
    const struct mw_thread *first = group[0];
    const bool has_deadlock = printer->view->evidence->verdict == MW_VERDICT_DEADLOCK;
    mw_autobuffer text = {0};
    mw_buffer_printf(&text, "Thread%s", mw_plural(count));
    for (size_t i = 0; i < mw_min(count, MOST_NAMED); i++)
        mw_buffer_printf(&text, "%s %u", i ? "," : "", mw_thread_label(group[i]));
    if (count > MOST_NAMED)
        mw_buffer_printf(&text, " and %s more", mw_count(count - MOST_NAMED));
    size_t processes = 1;
    bool have_one_name = first->name;
    for (size_t i = 1; i < count; i++) {
        processes += group[i]->process != group[i - 1]->process;
        have_one_name &= group[i]->name == first->name;
    }
    if (have_one_name)
        mw_buffer_printf(&text, " \"%s\"", first->name);
    if (count == 1 && first->tid && first->number)
        mw_buffer_printf(&text, " (tid %u)", first->tid);
    if (processes > 1)
        mw_buffer_printf(&text, " in %s processes", mw_count(processes));
    else if (!first->process->log_format && printer->view->evidence->processes.count > 1)
        mw_buffer_printf(&text, " in process %u", first->process->pid);
    if (mw_is_unread(first->process->threads))
        mw_buffer_printf(&text, ": state %c", first->sighting.state);
    else
        mw_buffer_printf(&text, ": %s", mw_thread_role_name(first->role));
    if (first->wait)
        mw_buffer_printf(&text, ", waiting for %s", mw_wait_object(first->wait));
    if (count == 1 && first->sighting.wait && (first->sighting.object ?: first->lock_name))
        mw_buffer_printf(&text, " (%s)", first->sighting.object ?: first->lock_name);
    if (first->role == MW_IDLE)
        add_idle_place(&text, printer->blame, first);
    mw_print_paragraph(printer, first->role == MW_IDLE ? MW_DIM : MW_PLAIN, 2, text.bytes);
    if (first->role != MW_IDLE || (first->sighting.wait && !has_deadlock))
        mw_print_stack(printer, first->stack, 6);
}

static bool belong_together(const struct mw_thread *one, const struct mw_thread *other)
{
    return one->stack == other->stack && one->role == other->role && one->wait == other->wait &&
           (one->stack ||
            (one->name == other->name && one->sighting.state == other->sighting.state));
}

void mw_print_threads(struct mw_printer *printer, const struct mw_process *process)
{
    MW_VEC(const struct mw_thread *) sorted = {0};
    mw_vec_each (other, &printer->view->evidence->processes)
        if (other->threads &&
            (other == process || (!printer->view->process && !process->log_format)))
            mw_vec_each (thread, &other->threads->all)
                mw_vec_push(&sorted, thread);
    if (!sorted.count)
        return;
    mw_vec_sort(&sorted, by_role);
    mw_print_heading(printer, "Threads");
    size_t at = 0;
    for (size_t groups = 0, end = 0; at < sorted.count && groups < MOST_GROUPS;
         at = end, groups++) {
        while (end < sorted.count && belong_together(sorted.items[end], sorted.items[at]))
            end++;
        write_group(printer, sorted.items + at, end - at);
    }
    if (at < sorted.count) {
        mw_print(printer, MW_DIM, "  %s more; --format json lists them all.",
                 mw_count(sorted.count - at));
        mw_print_newline(printer);
    }
    mw_vec_deinit(&sorted);
}
