#include "support.h"

#include "analysis/blame.h"
#include "base/text.h"
#include "model/names.h"
#include "symbols/demangle.h"
#include "symbols/intervals.h"

TEST(names_are_shortened)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"void std::vector<int, std::allocator<int> >::_M_realloc_insert<int const&>(int*, int "
         "const&)",
         "std::vector::_M_realloc_insert"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"(anonymous namespace)::Cache::fill(int) const", "Cache::fill"},
        {"std::ostream& operator<< <char>(std::ostream&, X const&)", "operator<<"},
        {"Run(int)::{lambda(int)#1}::operator()(int) const", "Run::{lambda#1}::operator()"},
        {"name[abi:cxx11](int)", "name"},
        {"unsigned long count<a->b>(int)", "count"},
        {"<alloc::vec::Vec<T> as core::iter::FromIterator<T>>::from_iter",
         "alloc::vec::Vec::from_iter"},
        {"<T as alloc::string::ToString>::to_string", "alloc::string::ToString::to_string"},
        {"alloc::slice::<impl [T]>::to_vec", "alloc::slice::to_vec"},
        {"(below main)", "(below main)"},
        {"[generated code]", "[generated code]"},
        {"<module>", "<module>"},
        {"<", "<"},
    };
    for (size_t i = 0; i < mw_countof(cases); i++) {
        mw_autobuffer name = {0};
        mw_add_short_name(&name, cases[i][0]);
        assert_string_equal(name.bytes, cases[i][1]);
    }
}

TEST(any_name_gives_some_name)
{
    static const char *const pieces[] = {
        "<", ">", "(", ")", " ", "::", "a", " as ", "operator", "-", "[abi:", "}"};
    for (int i = 0; i < 20000; i++) {
        mw_autobuffer text = {0};
        for (uint64_t count = 1 + random_below(8); count > 0; count--)
            mw_buffer_puts(&text, pieces[random_below(mw_countof(pieces))]);
        mw_autofree char *exact = mw_format("%s", text.bytes);
        mw_autobuffer name = {0};
        mw_add_short_name(&name, exact);
        assert_in_range(name.size, 1, text.size);
    }
}

TEST(symbols_are_demangled)
{
    static const char *const cases[][2] = {
        {"_ZN2ns3fooEi.cold", "ns::foo(int)"},
        {"helper.constprop.0.isra.0", "helper"},
        {"fopen@@GLIBC_2.2.5", "fopen"},
        {"_ZN4demo4load17h0123456789abcdefE", "demo::load"},
        {"_RNvCs1234_4demo4load", "demo::load"},
        {"i", "i"},
    };
    struct mw_stacks stacks;
    mw_stacks_init(&stacks);
    for (size_t i = 0; i < mw_countof(cases); i++) {
        struct mw_frame frame = {0};
        mw_demangle_into(&stacks, cases[i][0], &frame);
        assert_string_equal(frame.function, cases[i][1]);
    }
    mw_stacks_deinit(&stacks);
}

struct sketch {
    const char *function;
    const char *file;
    const char *module;
};

static size_t owner_among(const struct sketch *sketches, const char *const *allocators)
{
    struct mw_stacks stacks;
    mw_stacks_init(&stacks);
    mw_frame_id frames[8];
    size_t count = 0;
    for (; sketches[count].module; count++)
        frames[count] =
            mw_intern_frame(&stacks, &(struct mw_frame){
                                         .function = mw_intern(&stacks, sketches[count].function),
                                         .file = mw_intern(&stacks, sketches[count].file),
                                         .module = mw_intern(&stacks, sketches[count].module),
                                         .line = sketches[count].file ? 1 : 0,
                                         .address = count + 1,
                                     });
    struct mw_blame blame;
    mw_blame_init(&blame, &stacks, allocators);
    size_t owner = mw_blame_owner(&blame, frames, count);
    mw_blame_deinit(&blame);
    mw_stacks_deinit(&stacks);
    return owner;
}

#define OWNER(allocators, ...) owner_among((struct sketch[]){__VA_ARGS__, {0}}, allocators)
#define OWN(function)                                                                              \
    {                                                                                              \
        function, "/home/u/app.c", "/home/u/app"                                                   \
    }
#define INSTALLED(function)                                                                        \
    {                                                                                              \
        function, NULL, "/usr/lib/libdb.so"                                                        \
    }

TEST(blame_skips_the_plumbing)
{
    assert_int_equal(OWNER(NULL, OWN("xmalloc"), OWN("load"), OWN("main")), 1);
    assert_int_equal(OWNER(NULL, OWN("malloc_tiles"), OWN("main")), 0);
    assert_int_equal(OWNER(NULL, INSTALLED("db_open"), OWN("load")), 1);
    assert_int_equal(OWNER(NULL, INSTALLED(NULL), INSTALLED("dbMallocRaw"), INSTALLED("db_open")),
                     2);
    assert_int_equal(OWNER(NULL, INSTALLED(NULL), INSTALLED("db_open")), 0);
    assert_int_equal(OWNER(NULL, {"std::vector<int>::reserve(unsigned long)", NULL, "app"},
                           {"f()", NULL, "app"}),
                     1);
    assert_int_equal(OWNER(NULL, OWN("xmalloc"), {"__libc_start_main", NULL, "/lib/libc.so.6"}), 1);
    const char *const named[] = {"get_*", NULL};
    assert_int_equal(OWNER(named, OWN("refill"), OWN("get_node(int)"), OWN("parse"), OWN("main")),
                     2);
}

TEST(intervals_are_sorted_by_start_and_then_rank)
{
    for (unsigned shift = 0; shift < 56; shift += 5) {
        mw_intervals intervals = {0};
        uint64_t sum = 0;
        for (uint32_t item = 0; item < shift * 20; item++) {
            const uint64_t start = random_below(256) << shift | random_below(2);
            mw_vec_push(&intervals,
                        {start, start + 1, .rank = (uint32_t)random_below(4), .item = item});
            sum += start * item;
        }
        mw_intervals_sort(&intervals);
        mw_vec_each (interval, &intervals) {
            sum -= interval->start * interval->item;
            const struct mw_interval *found = mw_intervals_find(&intervals, interval->start);
            assert_non_null(found);
            assert_true(found->start == interval->start && found->rank >= interval->rank);
        }
        assert_int_equal(sum, 0);
        mw_vec_deinit(&intervals);
    }
}

RUN_TESTS(CASE(names_are_shortened), CASE(any_name_gives_some_name), CASE(symbols_are_demangled),
          CASE(blame_skips_the_plumbing), CASE(intervals_are_sorted_by_start_and_then_rank))
