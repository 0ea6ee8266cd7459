/* The commands, and what they share. Each returns its exit status. */
#pragma once

#include "cli/options.h"
#include "report/report.h"

enum { MW_EXIT_ANSWERED, MW_EXIT_VERDICT_MATCHED, MW_EXIT_UNUSABLE };

int mw_command_run(const struct mw_options *options);
int mw_command_attach(const struct mw_options *options);
int mw_command_report(const struct mw_options *options);
int mw_command_diff(const struct mw_options *options);
int mw_command_keepers(const struct mw_options *options);
int mw_command_hang(const struct mw_options *options);
int mw_command_explain(const struct mw_options *options);
int mw_command_pack(const struct mw_options *options);

/* Reports the error and returns MW_EXIT_UNUSABLE. */
int mw_fail(struct mw_error *error);

/* A view of everything, for output to `fd`; -1 for a file. */
struct mw_view mw_view_for(const struct mw_diagnosis *diagnosis, const struct mw_options *options,
                           int fd);

/* NULL for standard output. */
const char *mw_output_path(const struct mw_options *options);
MW_MUST_CHECK struct mw_error *mw_write_output(const struct mw_options *options,
                                               const struct mw_buffer *out);

enum mw_occasion { MW_FINAL, MW_INTERIM /* under --watch, while the program runs */ };

/* The status that --fail-on and --peak-budget ask for. The budgets are for the processes of `part`.
 */
int mw_gate(struct mw_diagnosis *diagnosis, const struct mw_evidence *part,
            const struct mw_options *options, enum mw_occasion occasion);

/* Diagnoses the evidence and writes it as the options ask. `outlines` may be NULL. */
int mw_answer(const struct mw_evidence *evidence, const mw_judgements *outlines,
              const struct mw_options *options, enum mw_occasion occasion);
