#include "cli/pids.h"

#include <string.h>

#include "base/file.h"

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

struct mw_error *mw_choose_pids(const struct mw_options *options, mw_ids *ret)
{
    if (options->core && (options->operands.count || options->tree_of_processes))
        return mw_error_create("--core goes with neither a process id nor --tree");
    if (options->core && mw_is_same_file(options->core, options->output))
        return mw_error_create("%s is the core dump, so the answer will not replace it",
                               options->output);
    return parse_pids(&options->operands, ret);
}
