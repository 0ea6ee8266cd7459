/* What the probe saved when a request failed, as evidence. */
#pragma once

#include "sources/recording/image.h"

/* Gives the image's process its first and its latest failure. Its domains have been read. */
void mw_read_failures(struct mw_image *image);
