/* memwhy hang. */

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "sources/process/process.h"

static struct mw_error *parse_pids(const mw_word_list *words, mw_ids *ret)
{
    mw_vec_each (word, words) {
        /* As pgrep and pidof print them, even in quotes. */
        const char *at = *word;
        do {
            char *end;
            const unsigned long pid = strtoul(at, &end, 10);
            if (!pid || pid > INT32_MAX || !strchr(" ,\t\n", *end))
                return mw_error_create("'%s' is not a process id%s", *word,
                                       access(*word, F_OK) == 0 ? "; for a core dump, use --core"
                                                                : "");
            mw_vec_push(ret, (uint32_t)pid);
            at = end + strspn(end, " ,\t\n");
        } while (*at);
    }
    return NULL;
}

static struct mw_error *inspect(const struct mw_options *options,
                                const struct mw_inspection *inspection)
{
    if (options->core && (options->operands.count || options->tree_of_processes))
        return mw_error_create("--core goes with neither a process id nor --tree");
    if (options->core && mw_is_same_file(options->core, options->output))
        return mw_error_create("%s is the core dump, so the answer will not replace it",
                               options->output);
    if (options->core)
        return mw_inspect_core(inspection, options->core);
    mw_autovec mw_ids pids = {0};
    struct mw_error *error =
        parse_pids(&options->operands, &pids) ?: mw_inspect_processes(inspection, &pids);
    return error;
}

int mw_command_hang(const struct mw_options *options)
{
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    const struct mw_inspection inspection = {
        &evidence, mw_symbolizer_create(options->debug_folders.items),
        options->interval ?: MW_USUAL_WATCH, options->tree_of_processes,
        options->interpreter_frames};
    struct mw_error *error = inspect(options, &inspection);
    mw_symbolizer_destroy(inspection.symbolizer);
    int status =
        evidence.processes.count ? mw_answer(&evidence, NULL, options, MW_FINAL) : MW_EXIT_UNUSABLE;
    if (error)
        status = mw_fail(error);
    mw_evidence_deinit(&evidence);
    return status;
}
