/* What dlsym finds depends on who asks. Built as a program, and with -DLIBRARY=NAME as a library.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

static void ask(const char *who, void *handle, const char *name)
{
    dlerror();
    const char *(*found)(void) = dlsym(handle, name);
    printf("%s: %s is %s, %s\n", who, name,
           !found         ? "absent"
           : *name == 'w' ? found()
                          : "there",
           dlerror() ? "with an error" : "without");
}

static void ask_all(const char *who)
{
    const char *names[] = {"who",    "who_else", "cuMemAlloc_v2", "clCreateBuffer",
                           "cuInit", "malloc"};
    for (int i = 0; i < 6; i++) {
        ask(who, RTLD_DEFAULT, names[i]);
        ask(who, RTLD_NEXT, names[i]);
        ask(who, dlopen(NULL, RTLD_NOW), names[i]);
    }
}

#ifdef LIBRARY
const char *who(void)
{
    return LIBRARY;
}

#ifdef PLUGIN
const char *who_else(void)
{
    return LIBRARY;
}
#endif

__attribute__((constructor)) static void start(void)
{
    ask_all(LIBRARY);
}
#else
int main(int argc, char **argv)
{
    dlopen(argv[1], RTLD_NOW);
    ask_all("main");
    dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    ask_all("main again");
    return 0;
}
#endif
