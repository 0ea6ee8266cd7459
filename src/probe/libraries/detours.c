#include "probe/libraries/detours.h"

#include <sys/mman.h>

#include "arch/detour.h"
#include "probe/core/sys.h"

enum { MOST_TRIES = 32 };

/* What a diverted function jumps to. */
struct landing {
    uint8_t entry[MW_ENTRY_SIZE];
    uint8_t moved[MW_MOVED_SIZE];
    struct mw_library_function function;
    struct mw_patch patch; /* its code is NULL if it is passed over */
};

static uintptr_t on_call(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
                         const struct mw_library_function *function)
{
    const uintptr_t arguments[MW_MOST_ARGUMENTS] = {a, b, c, d, e};
    return mw_library_call(function, arguments, MW_ORIGIN);
}

/* Below an object's first page, since the heap grows up from above a program. NULL if nothing there
 * is free. */
static struct landing *map_near(uintptr_t page, size_t size)
{
    uintptr_t distance = size;
    for (int tries = 0; tries < MOST_TRIES && distance < mw_min(page, MW_JUMP_REACH / 2); tries++) {
        const long start = mw_syscall(mmap, page - distance, size, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start < 0)
            break;
        if ((uintptr_t)start - (page - MW_JUMP_REACH / 2) < MW_JUMP_REACH)
            return (struct landing *)start;
        mw_syscall(munmap, start, size);
        distance += mw_round_up(distance / 2, mw_page_size());
    }
    return NULL;
}

static bool prepare(struct landing *landing, const struct mw_detour *detour)
{
    const struct mw_patch patch = mw_plan_patch(detour->code, detour->size, landing->entry);
    if (patch.size < patch.jump_size ||
        (!detour->function.signature.old && mw_calls_at_once(patch)))
        return true;
    landing->patch = patch;
    landing->function = detour->function;
    landing->function.real = landing->moved;
    mw_write_entry(landing->entry, on_call, &landing->function);
    return mw_move_start(patch, landing->moved);
}

/* The code stays executable throughout, since other threads may be running its neighbours. */
static bool protect(const struct landing *landings, size_t count, int protection)
{
    bool has_failed = false;
    for (size_t at = 0; at < count; at++) {
        const struct mw_patch *patch = &landings[at].patch;
        const uintptr_t page = mw_page_start((uintptr_t)patch->code);
        has_failed |=
            page && mw_syscall(mprotect, page, (uintptr_t)patch->code + patch->jump_size - page,
                               protection) != 0;
    }
    return !has_failed;
}

static void write_jump(struct landing *landing)
{
    char *code = (char *)landing->patch.code;
    __builtin___clear_cache((char *)landing, (char *)(landing + 1));
    mw_write_jump(landing->patch, landing->entry);
    __builtin___clear_cache(code, code + landing->patch.jump_size);
}

bool mw_divert(uintptr_t first_page, const struct mw_detour *detours, size_t count)
{
    const size_t size = mw_round_up(count * sizeof(struct landing), mw_page_size());
    struct landing *landings = map_near(first_page, size);
    if (!landings)
        return false;
    bool is_ready = true;
    for (size_t at = 0; is_ready && at < count; at++)
        is_ready = prepare(&landings[at], &detours[at]);
    if (is_ready && mw_syscall(mprotect, landings, size, PROT_READ | PROT_EXEC) == 0) {
        is_ready = protect(landings, count, PROT_READ | PROT_WRITE | PROT_EXEC);
        for (size_t at = 0; is_ready && at < count; at++)
            if (landings[at].patch.code)
                write_jump(&landings[at]);
        protect(landings, count, PROT_READ | PROT_EXEC);
        if (is_ready)
            return true;
    }
    mw_syscall(munmap, landings, size);
    return false;
}
