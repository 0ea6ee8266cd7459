/* A keeper in words, for the rules and the reports alike. */
#pragma once

#include "base/buffer.h"
#include "model/keepers.h"

/* Its name, or "a cycle of Node" or "a local of main" if it has none. */
void mw_add_keeper_name(struct mw_buffer *out, const struct mw_keeper *keeper);

/* "history, a global list in train.py,": the same, with what it is. */
void mw_add_keeper(struct mw_buffer *out, const struct mw_keeper *keeper);

/* "history[i] (Tensor) -> MeanBackward0 -> StorageImpl". Adds nothing if the path says no more than
 * the name. */
void mw_add_keeper_path(struct mw_buffer *out, const struct mw_keeper *keeper);
