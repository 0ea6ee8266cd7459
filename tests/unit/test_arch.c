/* What src/arch does with machine code, tried on this program's own. */
#include "support.h"

#include <sys/mman.h>

#include "arch/decode.h"
#include "arch/detour.h"

typedef long function(long a, long b, long c, long d, long e, const void *context);

static volatile long total;

#define DEFINE(name, body)                                                                         \
    static MW_NOINLINE __attribute__((aligned(128), no_sanitize("address", "undefined"))) long     \
    name(long a, long b MW_UNUSED, long c MW_UNUSED, long d MW_UNUSED, long e MW_UNUSED,           \
         const void *context MW_UNUSED)                                                            \
    {                                                                                              \
        body;                                                                                      \
    }

/* Each starts with an instruction that depends on where it is. */
DEFINE(reads_global, return total + a + b + c)
DEFINE(tests_zero, if (a) total = b * c + d; return total + e)
DEFINE(tests_bit, if (a & 4) total = b + c * d; return total - e)
DEFINE(compares, if (a > 3) total = b - c * d; return total ^ e)

static long add_thousand(long a, long b, long c, long d, long e, const void *moved)
{
    return 1000 + ((function *)moved)(a, b, c, d, e, NULL);
}

static long sum_over_inputs(function *volatile call)
{
    long sum = 0;
    for (long a = 0; a < 8; a++) {
        total = 7;
        sum += call(a, 2, 3, 5, 11, NULL) * (a + 1);
    }
    return sum;
}

static void rewrite(uint8_t *code, const uint8_t *bytes, size_t size)
{
    memcpy(code, bytes, size);
    __builtin___clear_cache((char *)code, (char *)code + size);
}

static void divert_and_restore(function *original, uint8_t *landing)
{
    enum { SIZE = 32, ALL = PROT_READ | PROT_WRITE | PROT_EXEC, WEIGHTS = 36 };
    uint8_t *code = (uint8_t *)original;
    uint8_t saved[SIZE];
    memcpy(saved, code, SIZE);
    const long before = sum_over_inputs(original);
    const struct mw_patch patch = mw_plan_patch(code, SIZE, landing);
    assert_false(mw_calls_at_once(patch));
    assert_true(mw_move_start(patch, landing + MW_ENTRY_SIZE));
    mw_write_entry(landing, add_thousand, landing + MW_ENTRY_SIZE);
    assert_int_equal(mprotect((void *)mw_page_start((uintptr_t)code), mw_page_size(), ALL), 0);
    mw_write_jump(patch, landing);
    __builtin___clear_cache((char *)landing, (char *)landing + MW_ENTRY_SIZE + MW_MOVED_SIZE);
    __builtin___clear_cache((char *)code, (char *)code + SIZE);
    assert_int_equal(sum_over_inputs(original), before + 1000L * WEIGHTS);
    rewrite(code, saved, SIZE);
}

TEST(a_function_is_diverted_from_near_and_from_far)
{
    const uintptr_t distances[] = {16 * MW_MIB, MW_GIB};
    function *const functions[] = {reads_global, tests_zero, tests_bit, compares};
    for (size_t i = 0; i < mw_countof(distances); i++) {
        uint8_t *wanted = (uint8_t *)mw_page_start((uintptr_t)reads_global) - distances[i];
        uint8_t *landing = mmap(wanted, mw_page_size(), PROT_READ | PROT_WRITE | PROT_EXEC,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_equal(landing, wanted);
        for (size_t at = 0; at < mw_countof(functions); at++)
            divert_and_restore(functions[at], landing);
    }
}

static MW_NOINLINE struct mw_destination own_call(void)
{
    const uint8_t *end = __builtin_return_address(0);
    total++;
    return mw_call_before(end - MW_LONGEST_CALL, (uintptr_t)end);
}

TEST(a_call_is_decoded)
{
    assert_int_equal(own_call().address, (uintptr_t)own_call);
    struct mw_destination (*volatile indirect)(void) = own_call;
    assert_int_equal(indirect().form, MW_COMPUTED);
}

struct large {
    const void *self;
    long words[8];
};

static struct large make_large(const void *self)
{
    return (struct large){self, {[7] = 77}};
}

TEST(a_large_result_arrives_where_it_is_wanted)
{
    struct large result = {0};
    void *volatile method = make_large;
    mw_call_for_struct(method, &result, &result);
    assert_true(result.self == &result && result.words[7] == 77);
}

TEST(lanes_are_matched)
{
    _Alignas(16) const uint16_t lanes[] = {9, 0, 9, 0x900, 9, 1, 2, 9};
    assert_int_equal(mw_match_lanes(lanes, 9), 0x95);
    assert_int_equal(mw_match_lanes(lanes, 3), 0);
}

RUN_TESTS(CASE(a_function_is_diverted_from_near_and_from_far), CASE(a_call_is_decoded),
          CASE(a_large_result_arrives_where_it_is_wanted), CASE(lanes_are_matched))
