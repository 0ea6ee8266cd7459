/* The kernel's counters for a process's memory cgroup. */
#pragma once

#include "base/compiler.h"

#define MW_MACHINE_COUNTER "/proc/vmstat"

/* The file that counts the kills in a process's memory cgroup, or else MW_MACHINE_COUNTER. */
char *mw_kill_counter_of(int pid);

/* Returns false if the file has no such count. */
bool mw_kill_counter_read(const char *path, uint64_t *ret);

/* The lowest memory limit from that counter's cgroup upwards; UINT64_MAX if there is none. */
uint64_t mw_cgroup_limit(const char *counter);

/* The shared memory and files in tmpfs of that counter's cgroup, or else of the machine. */
uint64_t mw_cgroup_shmem(const char *counter);

uint64_t mw_machine_memory(void);

/* How much more memory a process and memwhy can take together, before either is killed for it. */
uint64_t mw_memory_to_spare(int pid);
