/* Loads each library in turn, calls it and unloads it, a hundred times over. */
#include "common.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
    int flags = RTLD_NOW | (getenv("DEEPBIND") ? RTLD_DEEPBIND : 0);
    for (int round = 0; round < 100; round++) {
        for (int i = 1; i < argc; i++) {
            void *library = dlopen(argv[i], flags);
            CHECK(library);
            for (int call = 0; call < 50; call++) {
                void *block = ((void *(*)(void))dlsym(library, "entry"))();
                if (call || round)
                    free(block);
            }
            CHECK(dlclose(library) == 0);
        }
    }
    return 0;
}
