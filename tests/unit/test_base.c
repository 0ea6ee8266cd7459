#include "support.h"

#include <fcntl.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/procfs.h"
#include "base/units.h"
#include "base/utf8.h"

TEST(varints_come_back)
{
    for (int i = 0; i < 10000; i++) {
        uint64_t value = random_below(UINT64_MAX) >> random_below(64);
        mw_autobuffer bytes = {0};
        mw_buffer_add_varint(&bytes, value);
        struct mw_cursor whole = mw_cursor_over(bytes.bytes, bytes.size);
        struct mw_cursor cut = mw_cursor_over(bytes.bytes, bytes.size - 1);
        assert_int_equal(mw_cursor_varint(&whole), value);
        assert_int_equal(mw_cursor_varint(&cut), 0);
        assert_true(!whole.failed && cut.failed);
    }
}

TEST(a_cursor_reads_signs_and_stays_failed)
{
    struct mw_cursor cursor = mw_cursor_over("\x7f\x80\x7f\xfe\xffxy", 7);
    assert_int_equal(mw_cursor_signed_varint(&cursor), -1);
    assert_int_equal(mw_cursor_signed_varint(&cursor), -128);
    assert_int_equal(mw_cursor_int(&cursor, 2), -2);
    assert_string_equal(mw_cursor_string(&cursor), ""); /* it has no terminator */
    assert_true(mw_cursor_take(&cursor, 0).failed);
}

TEST(numbers_read_well)
{
    assert_string_equal(mw_bytes(1023), "1023 B");
    assert_string_equal(mw_bytes(40000), "39.1 KiB");
    assert_string_equal(mw_bytes(MW_MIB - 1), "1.00 MiB");
    assert_string_equal(mw_bytes(15360000), "14.65 MiB");
    assert_string_equal(mw_bytes(UINT64_MAX), "16.00 EiB");
    assert_string_equal(mw_count(1002003), "1,002,003");
    assert_string_equal(mw_count(UINT64_MAX), "18,446,744,073,709,551,615");
    assert_string_equal(mw_time(3200000), "3.2 ms");
    assert_string_equal(mw_time(1250 * MW_MILLISECOND), "1.25 s");
    assert_string_equal(mw_time(3725 * MW_SECOND), "1 h 2 min");
}

TEST(text_stays_text)
{
    mw_autobuffer printable = {0};
    mw_buffer_add_printable(&printable, "é\033[2J\n\xc2\x9b\xff");
    assert_string_equal(printable.bytes, "é\\x1b[2J\\x0a\\xc2\\x9b\\xff");
    mw_autobuffer valid = {0};
    mw_buffer_add_utf8(&valid, "a\xc0\x80é\xe2\x82", 7);
    assert_string_equal(valid.bytes, "a\uFFFD\uFFFDé\uFFFD\uFFFD");
    mw_autobuffer word = {0};
    mw_buffer_add_shell_word(&word, "it's $x", 7);
    assert_string_equal(word.bytes, "'it'\\''s $x'");
}

TEST(only_valid_utf8_is_decoded)
{
    static const struct {
        const char *text;
        size_t length;
    } cases[] = {
        {"a", 1},
        {"\xc3\xa9", 2},
        {"\xe2\x82\xac", 3},
        {"\xf4\x8f\xbf\xbf", 4},
        {"\x80\x80", 0},
        {"\xc1\xbf", 0},
        {"\xed\xa0\x80", 0},
        {"\xf4\x90\x80\x80", 0},
        {"\xf8\x88\x80\x80\x80", 0},
        {"\xff\x80\x80\x80\x80\x80\x80\x80", 0},
    };
    for (size_t i = 0; i < mw_countof(cases); i++) {
        uint32_t code;
        assert_int_equal(mw_utf8_decode(cases[i].text, strlen(cases[i].text), &code),
                         cases[i].length);
    }
}

TEST(proc_files_are_parsed_whatever_the_name)
{
    assert_int_equal(mw_proc_birth("7 (a) Z (b) S 1 7 7 0 -1 4 1 0 0 0 0 0 0 0 20 0 1 0 4242 9"),
                     4242);
    assert_int_equal(mw_proc_birth("7 (a) Z 1 7 7 0 -1 4 1 0 0 0 0 0 0 0 20 0 1 0 4242 9"), 0);
    assert_int_equal(mw_proc_birth("7 (a) Z 1 7 7 0 -1 4 1 0 0 0 0 0 0 0 20 0 2 0 4242 9"), 4242);
    assert_int_equal(mw_proc_birth("7 (a) S 1"), 0);
    assert_int_equal(mw_proc_size("VmHWM:\t 9 kB\nVmRSS:\t    12 kB\n", "VmRSS:"), 12288);
}

TEST(closing_twice_spares_the_next_file)
{
    int first = open("/dev/null", O_RDONLY | O_CLOEXEC);
    mw_close_at(&first);
    mw_autoclose int second = open("/dev/null", O_RDONLY | O_CLOEXEC);
    mw_close_at(&first);
    assert_int_equal(fcntl(second, F_GETFD), FD_CLOEXEC);
}

RUN_TESTS(CASE(varints_come_back), CASE(a_cursor_reads_signs_and_stays_failed),
          CASE(numbers_read_well), CASE(text_stays_text), CASE(only_valid_utf8_is_decoded),
          CASE(proc_files_are_parsed_whatever_the_name), CASE(closing_twice_spares_the_next_file))
