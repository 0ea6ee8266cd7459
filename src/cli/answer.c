/* From evidence to the output that the options ask for. */
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "diagnose/diagnose.h"
#include "recording/recording.h"

enum { USUAL_WIDTH = 80, LEAST_WIDTH = 60, MOST_WIDTH = 132 };

struct mw_view mw_view_for(const struct mw_evidence *evidence, const struct mw_options *options,
                           int fd)
{
    struct winsize size = {0};
    bool is_terminal = fd >= 0 && ioctl(fd, TIOCGWINSZ, &size) == 0;
    const char *no_color = getenv("NO_COLOR");
    return (struct mw_view){
        .evidence = evidence,
        .domain = options->domain,
        .tree = options->tree,
        .allocators = options->allocators.items,
        .top = options->top,
        .width = size.ws_col ? mw_max(LEAST_WIDTH, mw_min(size.ws_col, MOST_WIDTH)) : USUAL_WIDTH,
        .color = is_terminal && !(no_color && *no_color) && !mw_equal(getenv("TERM"), "dumb"),
    };
}

/* A pid means the process's last program; a name, the largest process that has it; and #N, the
 * Nth in the list. */
static struct mw_error *choose_process(struct mw_view *view, const char *wanted)
{
    char *end;
    unsigned long pid = strtoul(wanted + (*wanted == '#'), &end, 10);
    if (*wanted == '#' && !*end && pid && pid <= view->evidence->processes.count) {
        view->process = &view->evidence->processes.items[pid - 1];
        return NULL;
    }
    mw_process_list list = mw_processes_by_peak(view->evidence);
    mw_vec_each (entry, &list) {
        const struct mw_process *process = *entry;
        if (*end || *wanted == '#'
                ? mw_equal(process->program, wanted) && !view->process
                : process->pid == pid && (!view->process || process->ending != MW_REPLACED))
            view->process = process;
    }
    mw_vec_deinit(&list);
    return view->process ? NULL
                         : mw_error_create("there is no process '%s'; without --process the "
                                           "report lists them",
                                           wanted);
}

/* Without --process, the text turns to a process that has the domain. */
static struct mw_error *check_domain(struct mw_view *view, enum mw_output_format format)
{
    const struct mw_process *usual =
        format == MW_MASSIF ? view->evidence->processes.items : mw_evidence_focus(view->evidence);
    const struct mw_process *process = view->process ?: usual;
    if (!process || mw_process_domain(process, view->domain))
        return NULL;
    mw_process_list list = mw_processes_by_peak(view->evidence);
    const struct mw_process *other = NULL;
    mw_vec_each (entry, &list)
        if (!view->process && !other && mw_process_domain(*entry, view->domain))
            other = *entry;
    mw_vec_deinit(&list);
    if (other) {
        view->process = format == MW_JSON ? NULL : other;
        return NULL;
    }
    mw_autobuffer names = {0};
    mw_vec_each (domain, &process->domains)
        mw_buffer_printf(&names, "%s%s", names.size ? ", " : "", domain->name);
    return mw_error_create("there is no domain '%s'; %s has: %s", view->domain,
                           process->program ?: "the process", names.bytes ?: "none");
}

/* Of all logs, only Massif's have what its format holds. */
static struct mw_error *check_timeline(struct mw_view *view)
{
    const struct mw_process *process = view->process ?: view->evidence->processes.items;
    if (!process || !process->log_format || process->domains.count)
        return NULL;
    mw_vec_each (other, &view->evidence->processes)
        if (!view->process && other->domains.count)
            view->process = other;
    return view->process && view->process->domains.count
               ? NULL
               : mw_error_create("the massif format needs memory over time, which this log does "
                                 "not have; use text or json");
}

static struct mw_error *write_output(const char *path, const struct mw_buffer *out)
{
    if (!path) {
        int failure = mw_fd_write(STDOUT_FILENO, out->bytes, out->size);
        return failure ? mw_error_os(failure, "cannot write to standard output") : NULL;
    }
    if (mw_is_recording(path))
        return mw_error_create("%s is a recording, so a report will not replace it", path);
    int failure = mw_file_write(path, out->bytes, out->size);
    return failure ? mw_error_os(failure, "cannot write %s", path) : NULL;
}

int mw_answer(struct mw_evidence *evidence, const struct mw_options *options)
{
    static void (*const renderers[])(const struct mw_view *, struct mw_buffer *) = {
        [MW_TEXT] = mw_render_text,
        [MW_JSON] = mw_render_json,
        [MW_MASSIF] = mw_render_massif,
    };
    const char *path = mw_equal(options->output, "-") ? NULL : options->output;
    mw_diagnose(evidence, options->allocators.items);
    struct mw_view view = mw_view_for(evidence, options, path ? -1 : STDOUT_FILENO);
    struct mw_error *error = options->process ? choose_process(&view, options->process) : NULL;
    if (error || (view.domain && (error = check_domain(&view, options->format))) ||
        (options->format == MW_MASSIF && (error = check_timeline(&view))))
        return mw_fail(error);

    mw_autobuffer out = {0};
    renderers[options->format](&view, &out);
    if ((error = write_output(path, &out)))
        return mw_fail(error);
    return options->fail_on >> evidence->verdict & 1 ? MW_EXIT_VERDICT_MATCHED : MW_EXIT_ANSWERED;
}
