/* memwhy explain. */
#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/commands.h"
#include "sources/logs/logs.h"
#include "sources/recording/recording.h"

static struct mw_error *read_log(const struct mw_options *options, struct mw_evidence *evidence)
{
    const char *path = options->operands.items[0];
    const bool is_stdin = mw_equal(path, "-");
    mw_autoclose int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    const char *name = is_stdin ? "standard input" : path;
    if (fd < 0)
        return mw_error_os(errno, "cannot read %s", name);
    if (mw_is_same_file(is_stdin ? "/dev/stdin" : path, options->output))
        return mw_error_create("%s is the log, so the answer will not replace it", options->output);
    if (!is_stdin && mw_is_recording(path))
        return mw_error_create("%s is a recording: use `memwhy report`", path);
    mw_progress_begin();
    struct mw_error *error = mw_log_read(name, fd, evidence);
    mw_progress_end();
    return error;
}

int mw_command_explain(const struct mw_options *options)
{
    struct mw_evidence evidence;
    mw_evidence_init(&evidence);
    struct mw_error *error = read_log(options, &evidence);
    int status = error ? mw_fail(error) : mw_answer(&evidence, NULL, options, MW_FINAL);
    mw_evidence_deinit(&evidence);
    return status;
}
