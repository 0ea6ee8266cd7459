/* What is relied on of the layout of glibc's malloc. */
#pragma once

#include "base/compiler.h"

/* A flag in the word before a block, which says that it has a mapping to itself. */
enum { MW_IS_MMAPPED = 2 };

/* The alignment and the largest size of a heap of any arena but the first. */
#define MW_ARENA_ALIGNMENT (64 * MW_MIB)
