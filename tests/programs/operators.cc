/* Every form of operator new, and its ways of failing. */
#include "common.h"

#include <new>
#include <stdexcept>
#include <vector>

namespace shapes
{
struct alignas(256) Wide {
    char bytes[512];
};

template <typename T> struct Grid {
    std::vector<T> cells;

    inline __attribute__((always_inline)) void widen(size_t count)
    {
        cells.reserve(count); // the inlined line
    }

    SITE void prepare(size_t count)
    {
        widen(count); // the line it is inlined into
        KEEP(0);
    }
};
} // namespace shapes

#define FORM(name, expression)                                                                     \
    SITE static auto name()                                                                        \
    {                                                                                              \
        return KEEP(expression);                                                                   \
    }

FORM(by_new, new long)
FORM(by_array, new char[2001])
FORM(by_nothrow, new (std::nothrow) char[2002])
FORM(by_aligned, new shapes::Wide)
FORM(by_aligned_odd, operator new(2003, std::align_val_t(64)))
FORM(in_handler, new char[2004])

static char *rescued;

extern "C" void *entry()
{
    const size_t too_much = KEEP(1L << 60);
    std::set_new_handler([] {
        rescued = in_handler();
        std::set_new_handler(nullptr);
    });
    try {
        KEEP(new char[too_much]);
        CHECK(false);
    } catch (const std::bad_alloc &) {
        CHECK(rescued && !KEEP(new (std::nothrow) char[too_much]));
    }
    for (int i = 0; i < 100; i++) {
        try {
            throw std::runtime_error("passing");
        } catch (const std::exception &) {
        }
    }

    shapes::Grid<double> grid;
    long *one = by_new();
    char *array = by_array(), *nothrow = by_nothrow();
    shapes::Wide *wide = by_aligned();
    void *odd = by_aligned_odd();
    CHECK((uintptr_t)wide % 256 == 0);
    grid.prepare(100000);
    delete one;
    delete[] array;
    delete[] nothrow;
    delete[] rescued;
    delete wide;
    operator delete(odd, std::align_val_t(64));
    return nullptr;
}

int main()
{
    return entry() != nullptr;
}
