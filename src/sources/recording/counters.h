/* Turns one ledger into one process of the evidence. */
#pragma once

#include "sources/recording/image.h"

/* Fills in all but how the process ended. Its end time is the last sign of life. */
void mw_image_read(const struct mw_image_reader *reader, const char *path, struct mw_process *ret);
