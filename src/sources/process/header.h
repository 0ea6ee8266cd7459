/* An ELF file as it lies loaded in a target. */
#pragma once

#include "sources/process/arch.h"
#include "sources/process/target.h"

enum { MW_MOST_SEGMENTS = 64 };

struct mw_elf_header {
    Elf64_Ehdr file;
    Elf64_Phdr segments[MW_MOST_SEGMENTS];
    uint64_t bias; /* from the file's addresses to the target's */
    uint64_t end;  /* in the target */
    uint8_t build_id[32];
    size_t build_id_size;
};

MW_MUST_CHECK bool mw_elf_header_read(struct mw_target *target, uint64_t start,
                                      struct mw_elf_header *ret);

/* Rebuilds a file with its exported names and its unwind data, for the vDSO and for what has been
 * deleted. Returns a descriptor, or -1. */
int mw_elf_rebuild(struct mw_target *target, const struct mw_elf_header *header);
