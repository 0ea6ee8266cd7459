/* Reads this process's mappings from /proc, with little stack and no allocation. */
#pragma once

#include "base/compiler.h"

struct mw_map {
    uintptr_t start;
    uintptr_t end;
    char access[4];   /* "rw-p" */
    const char *name; /* a path, "[heap]" or ""; cut to the caller's room */
};

/* Stops when `visit` returns true, and says whether it did. */
bool mw_maps_search(bool (*visit)(const struct mw_map *map, void *context), void *context,
                    char *name_room, size_t name_size);

/* The path of the file that is mapped at `address`. */
bool mw_mapped_file(uintptr_t address, char *ret, size_t size);
