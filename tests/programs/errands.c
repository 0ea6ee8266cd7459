/* Makes the probe do a little of everything, and checks that each call does what it should. */
#include "common.h"

#include <dlfcn.h>
#include <memwhy/annotate.h>

#include "many_stacks.h"

static char pool[64 << 10];

SITE static void *work(void *unused)
{
    for (int i = 0; i < 2000; i++) {
        errno = EDOM;
        void *block = KEEP(malloc(i * 20 + 1));
        CHECK(block && errno == EDOM);
        free(block);
    }
    return unused;
}

HOLDER(hold, 3 * MIB)

int main(void)
{
    fan_out(KEEP(10));
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(dlclose(dlopen("libm.so.6", RTLD_NOW)) == 0);
    char *pages = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && munmap(pages + PAGE, PAGE) == 0);
    memwhy_note_region("errands", pool, sizeof pool);
    for (int i = 0; i < 2000; i++)
        memwhy_note_block("errands", pool + 32 * i, 32, 32);
    CHECK(!KEEP(malloc(KEEP(1L << 60))));
    const pid_t child = fork();
    if (child == 0)
        _exit(!hold());
    CHECK(exit_status_of(child) == 0 && system("exit 1") == 1 << 8 && hold());
    puts("done");
    return 7;
}
