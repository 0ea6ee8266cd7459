#include "pool/directory.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 256 };

struct mw_directory *mw_directory_grow(struct mw_directory *old)
{
    const size_t slots = old ? 2 * (old->mask + 1) : FIRST_SLOTS;
    struct mw_directory *directory =
        calloc(1, sizeof *directory + slots * sizeof *directory->entries);
    if (!directory)
        return NULL;
    directory->outgrown = old;
    directory->mask = slots - 1;
    for (size_t at = 0; old && at <= old->mask; at++)
        if (old->entries[at])
            mw_directory_add(directory, mw_entry_block(old->entries[at]));
    return directory;
}

void mw_directory_destroy(struct mw_directory *directory)
{
    for (struct mw_directory *older; directory; directory = older) {
        older = directory->outgrown;
        free(directory);
    }
}
