/* Loads the probe late, as attaching would, and prints the name in each row of its hook table.
 * Usage: lists_hooks PROBE ADDRESS SIZE, with the table's section in hexadecimal. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "probe/core/hook_table.h"

int main(int argc, char **argv)
{
    void *probe = dlopen(argv[1], RTLD_NOW);
    struct link_map *link;
    if (!probe || dlinfo(probe, RTLD_DI_LINKMAP, &link) != 0)
        return 2;
    const struct mw_hook *rows = (void *)(link->l_addr + strtoul(argv[2], NULL, 16));
    for (size_t i = 0; i < strtoul(argv[3], NULL, 16) / sizeof *rows; i++)
        printf("%s%s\n", rows[i].name, rows[i].hook == dlsym(probe, rows[i].name) ? "" : "-wrong");
    return 0;
}
