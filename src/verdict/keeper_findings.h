/* The finding about one keeper, for the rules of recordings and of snapshots. */
#pragma once

#include "verdict/diagnosis.h"

/* "history, a global list in train.py, kept 240 MiB in 60 items of about 4 MiB" */
void mw_add_keeper_holding(struct mw_buffer *out, const struct mw_keeper *keeper, const char *verb);

/* With its path, its lines and its advice. */
struct mw_finding *mw_add_keeper_finding(struct mw_diagnosis *diagnosis,
                                         const struct mw_keeper *keeper, const char *summary);
