/* The program's mappings of memory, with a domain for each kind. A change is recorded
 * after its system call, and by then another thread may have mapped the addresses that this one
 * gave up. So a hook takes a stamp (a sequence number) before the call, and an unmapping removes
 * only the ranges that are no newer than that. */
#pragma once

#include "arch/arch.h"
#include "ledger/tables.h"

uint64_t mw_mappings_stamp(void);
enum mw_mapping_kind mw_mappings_kind_at(uintptr_t address);

/* Replaces whatever was there, and returns its site. MW_MAPPING_OTHER only replaces. */
uint32_t mw_mappings_add(uintptr_t start, size_t size, enum mw_mapping_kind kind,
                         struct mw_origin origin);
void mw_mappings_remove(uintptr_t start, size_t size, uint64_t stamp);

/* For shmdt, which has no size. */
size_t mw_mappings_size_at(uintptr_t start);

/* For mprotect. A range that changes kind counts as a new allocation by the caller. */
void mw_mappings_convert(uintptr_t start, size_t size, enum mw_mapping_kind kind,
                         struct mw_origin origin);

void mw_mappings_note_failure(size_t size, enum mw_mapping_kind kind, struct mw_origin origin);
