#include "cli/checking.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "analysis/culprits.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "sources/logs/input.h"
#include "sources/recording/suppressions.h"

#define LARGEST_FILE (64 * MW_MIB)

static struct mw_error *read_file(const char *path, struct mw_buffer *all)
{
    mw_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return mw_error_os(errno, "cannot read %s", path);
    mw_autobuffer text = {0};
    struct mw_input *input = mw_input_create(fd);
    while (text.size <= LARGEST_FILE && mw_input_read(input, &text))
        ;
    struct mw_error *error = mw_input_trouble(input) ? mw_error_create("cannot read %s: %s", path,
                                                                       mw_input_trouble(input))
                             : text.size > LARGEST_FILE || strlen(mw_buffer_text(&text)) < text.size
                                 ? mw_error_create("%s is not text of up to 64 MiB", path)
                                 : NULL;
    mw_input_destroy(input);
    mw_suppressions list = {0};
    error = error ?: mw_suppressions_parse(path, mw_buffer_text(&text), &list);
    mw_suppressions_deinit(&list);
    mw_buffer_printf(all, "%s\n", mw_buffer_text(&text));
    return error;
}

static const char *file_to_generate(const struct mw_options *options)
{
    return mw_matches_any(options->generated, MW_PATTERNS("", "all", "yes", "no"))
               ? NULL
               : options->generated;
}

/* A copy of /dev/stdout or its like, since memwhy closes its own when the program starts. */
static int stream_to_generate = STDERR_FILENO;

/* The descriptor that it names, or -1. */
static int stream_of(const char *path)
{
    return mw_equal(path, "/dev/stdout")   ? STDOUT_FILENO
           : mw_equal(path, "/dev/stderr") ? STDERR_FILENO
           : mw_matches_any(path, MW_PATTERNS("/dev/fd/[0-9]*", "/proc/self/fd/[0-9]*"))
               ? (int)strtol(mw_basename(path), NULL, 10)
               : -1;
}

struct mw_error *mw_checking_prepare(const struct mw_options *options, struct mw_buffer *ret)
{
    struct stat status;
    const char *path = file_to_generate(options);
    const int stream = stream_of(path);
    if (stream >= 0 && (stream_to_generate = fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) < 0)
        return mw_error_os(errno, "cannot write %s", path);
    if (path && stream < 0 && stat(path, &status) == 0 &&
        (status.st_size || S_ISDIR(status.st_mode)))
        return mw_error_create("%s exists, so new suppressions will not replace it", path);
    struct mw_error *error = NULL;
    mw_vec_each (file, &options->suppressions)
        error = error ?: read_file(*file, ret);
    return error;
}

bool mw_checking_needs_interpreter(const struct mw_buffer *suppressions)
{
    return strstr(mw_buffer_text(suppressions), "Py") ||
           strstr(mw_buffer_text(suppressions), "python");
}

static void generate(const struct mw_diagnosis *diagnosis, const struct mw_options *options)
{
    const struct mw_view view = mw_view_for(diagnosis, options, -1);
    const char *path = file_to_generate(options);
    mw_autobuffer out = {0};
    mw_render_suppressions(&view, options->shown_leaks, &out);
    const int failure = path && stream_of(path) < 0
                            ? mw_file_write(path, mw_buffer_text(&out), out.size)
                            : mw_fd_write(stream_to_generate, out.bytes, out.size);
    if (failure && path)
        mw_error_report(mw_error_os(failure, "cannot write %s", path));
}

static bool has_errors(const struct mw_diagnosis *diagnosis, const struct mw_options *options)
{
    bool is_found = false;
    mw_vec_each (process, &diagnosis->evidence->processes) {
        const struct mw_check *check = process->check ?: &(struct mw_check){0};
        mw_vec_each (misuse, &check->misuses)
            is_found = is_found || mw_misuse_culprit(&diagnosis->blame, misuse).party != MW_NOISE;
        mw_vec_each (leak, &check->leaks)
            is_found = is_found || (options->counted_leaks >> leak->kind & 1 &&
                                    mw_leak_culprit(&diagnosis->blame, leak).party != MW_NOISE);
    }

    return is_found;
}

static bool has_checked(const struct mw_evidence *evidence)
{
    mw_vec_each (process, &evidence->processes)
        if (process->check)
            return true;
    return false;
}

static bool was_blind(const struct mw_diagnosis *diagnosis)
{
    mw_vec_each (process, &diagnosis->evidence->processes)
        if (mw_judgement_of(diagnosis, process)->is_blind)
            return true;
    return mw_missed_part_of_run(diagnosis->evidence);
}

int mw_checking_conclude(const struct mw_diagnosis *diagnosis, const struct mw_options *options,
                         int status)
{
    if (options->generated && !mw_equal(options->generated, "no"))
        generate(diagnosis, options);
    if (options->error_status && !status && !has_checked(diagnosis->evidence))
        return W_EXITCODE(
            mw_fail(mw_error_create("nothing was checked, so --error-exitcode cannot pass")), 0);
    if (options->error_status && WIFEXITED(status) && has_errors(diagnosis, options))
        return W_EXITCODE(options->error_status, 0);
    if (options->error_status && !status && was_blind(diagnosis))
        return W_EXITCODE(mw_fail(mw_error_create(
                              "some memory could not be checked, so --error-exitcode cannot pass")),
                          0);
    return status;
}
