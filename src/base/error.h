/* A function that can fail returns an error, and NULL for success. The message is one line that
 * names the cause, without a capital or a full stop. */
#pragma once

#include "base/compiler.h"

struct mw_error {
    char *message;
};

#define MW_NEW_ERROR MW_MUST_CHECK __attribute__((returns_nonnull))

MW_NEW_ERROR struct mw_error *mw_error_create(const char *format, ...) MW_PRINTF(1, 2);

/* Adds the text for an errno value after a colon. */
MW_NEW_ERROR struct mw_error *mw_error_os(int number, const char *format, ...) MW_PRINTF(2, 3);

void mw_error_destroy(struct mw_error *error); /* NULL is fine */

/* Prints it on standard error and destroys it. */
void mw_error_report(struct mw_error *error);
