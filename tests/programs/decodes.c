/* Reads instructions in hexadecimal, one on each line, and prints the size that the probe gives
 * each. */
#include <stdio.h>

#include "arch/x86_64/detour.c"

int main(void)
{
    for (char line[128]; fgets(line, sizeof line, stdin);) {
        uint8_t code[32] = {0};
        for (size_t at = 0; sscanf(line + 2 * at, "%2hhx", &code[at]) == 1;)
            at++;
        printf("%zu\n", decode(code, sizeof code).size);
    }
}
