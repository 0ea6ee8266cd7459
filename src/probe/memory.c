#include "probe/memory.h"

#include <string.h>

#include "probe/lock.h"
#include "probe/probe.h"
#include "probe/sys.h"

/* Pieces are powers of two. Small ones are cut from slabs; the others are mappings. */
enum { SMALLEST_ORDER = 6, LARGEST_ORDER = 15, SLAB_SIZE = 256 << 10 };

struct spare {
    struct spare *next;
};

static struct pool {
    uint32_t lock;
    char *slab;
    size_t slab_left;
    struct spare *spares[LARGEST_ORDER + 1];
} pool;

void mw_memory_reset(void)
{
    pool = (struct pool){0};
}

static unsigned order_of(size_t size)
{
    return size <= 1 << SMALLEST_ORDER ? SMALLEST_ORDER : 64 - (unsigned)__builtin_clzl(size - 1);
}

static void *stop_if_null(void *pages)
{
    if (!pages)
        mw_probe_stop(MW_TROUBLE_NO_MEMORY);
    return pages;
}

/* Under a limit, the probe should outlast the program, so as to see its request fail. */
static bool add_slab(void)
{
    static _Alignas(MW_PAGE) char last_resort[SLAB_SIZE];
    static bool is_spent;
    pool.slab = mw_sys_map(SLAB_SIZE);
    if (!pool.slab && !is_spent) {
        pool.slab = last_resort;
        is_spent = true;
    }
    pool.slab_left = pool.slab ? SLAB_SIZE : 0;
    return stop_if_null(pool.slab);
}

static void *cut_piece(size_t size)
{
    if (pool.slab_left < size && !add_slab())
        return NULL;
    pool.slab_left -= size;
    return pool.slab + pool.slab_left;
}

void *mw_memory_take(size_t size)
{
    unsigned order = order_of(size);
    if (order > LARGEST_ORDER)
        return stop_if_null(mw_sys_map(size));
    if (!mw_lock(&pool.lock))
        return NULL;
    struct spare *spare = pool.spares[order];
    if (spare)
        pool.spares[order] = spare->next;
    void *piece = spare ?: cut_piece((size_t)1 << order);
    mw_unlock(&pool.lock);
    return spare ? memset(spare, 0, size) : piece;
}

void mw_memory_give_back(void *piece, size_t size)
{
    unsigned order = order_of(size);
    if (!piece)
        return;
    if (order > LARGEST_ORDER) {
        mw_syscall(munmap, piece, size);
    } else if (mw_lock(&pool.lock)) {
        struct spare *spare = piece;
        spare->next = pool.spares[order];
        pool.spares[order] = spare;
        mw_unlock(&pool.lock);
    }
}
