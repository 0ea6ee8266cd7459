/* A function that can fail returns an error, and NULL for success. The message is one line that
 * names the cause, without a capital or a full stop. */
#pragma once

#include "base/compiler.h"

struct mw_error {
    char *message;
};

/* If the errno value `number` is not 0, its text follows the message, after a colon. */
MW_MUST_CHECK __attribute__((returns_nonnull))
MW_PRINTF(2, 3) struct mw_error *mw_error_os(int number, const char *format, ...);
#define mw_error_create(...) mw_error_os(0, __VA_ARGS__)

void mw_error_destroy(struct mw_error *error); /* NULL is fine */

/* Prints it on standard error and destroys it. */
void mw_error_report(struct mw_error *error);
