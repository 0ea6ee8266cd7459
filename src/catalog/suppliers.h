/* What to say about each kind of allocator when it runs out, with the settings that help. */
#pragma once

#include "model/failure.h"

extern const struct mw_supplier_words {
    const char *when_full; /* the headline for `retained` */
    const char *fragmentation_advice;
    const char *name, *allocator; /* what memory can be held "outside" of, short and in full */
} mw_supplier_words[MW_SUPPLIER_COUNT];
