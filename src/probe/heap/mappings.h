/* The program's anonymous mappings, as the domains `mmap` and `mmap-reserved`. A change is recorded
 * after its system call, and by then another thread may have mapped the addresses that this one
 * gave up. So a hook takes a stamp (a sequence number) before the call, and an unmapping removes
 * only the ranges that are no newer than that. */
#pragma once

#include "probe/arch/arch.h"

enum mw_mapping_kind { MW_MAPPING_USABLE, MW_MAPPING_RESERVED, MW_MAPPING_OTHER };

uint64_t mw_mappings_stamp(void);
enum mw_mapping_kind mw_mappings_kind_at(uintptr_t address);

/* Replaces whatever was there. MW_MAPPING_OTHER only does that. */
void mw_mappings_add(uintptr_t start, size_t size, enum mw_mapping_kind kind,
                     const struct mw_origin *origin);
void mw_mappings_remove(uintptr_t start, size_t size, uint64_t stamp);

/* For mprotect. A range that changes kind counts as a new allocation by the caller. */
void mw_mappings_convert(uintptr_t start, size_t size, enum mw_mapping_kind kind,
                         const struct mw_origin *origin);

void mw_mappings_note_failure(size_t size, enum mw_mapping_kind kind,
                              const struct mw_origin *origin);
