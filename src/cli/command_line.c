#include "cli/command_line.h"

#include <ctype.h>
#include <limits.h>

#include "base/buffer.h"
#include "base/text.h"
#include "catalog/checkers.h"
#include "cli/option_table.h"
#include "ledger/layout.h"

static void add_word(mw_word_list *list, const char *word)
{
    mw_vec_push(list, word);
    mw_vec_push(list, NULL);
    list->count--;
}

/* Returns NULL if the value was valid, and otherwise an error that says what is `wanted`. */
static struct mw_error *require(bool is_valid, const struct mw_option *option, const char *value,
                                const char *wanted)
{
    return is_valid ? NULL
                    : mw_error_create("--%s takes %s, not '%s'", option->name, wanted, value);
}

static struct mw_error *parse_choice(const struct mw_option *option, const char *value,
                                     unsigned *ret)
{
    mw_autofree char *choices = mw_option_choices(option);
    mw_autofree char *list = mw_format("|%s|", choices);
    mw_autofree char *item = mw_format("|%s|", value);
    *ret = mw_choice_value(value);
    return require(strstr(list, item) && !strchr(value, '|'), option, value, choices);
}

static struct mw_error *parse_verdicts(const struct mw_option *option, const char *value,
                                       uint32_t *ret)
{
    mw_autofree char *copy = mw_format("%s", value);
    struct mw_error *error = NULL;
    unsigned verdict;
    for (char *rest = copy; rest && !(error = parse_choice(option, strsep(&rest, ","), &verdict));)
        *ret |= 1U << verdict;
    return error;
}

/* A number from `least` to `most`, which `unit` may follow. */
static bool parse_number(const char *text, const char *unit, double least, double most, double *ret)
{
    char *end;
    *ret = strtod(text, &end);
    return end != text && (!*end || mw_equal(end, unit)) && *ret >= least && *ret <= most;
}

static bool parse_seconds(const char *text, uint64_t *nanoseconds_ret)
{
    double seconds;
    const bool is_valid = parse_number(text, "s", 0.001, 1e9, &seconds);
    *nanoseconds_ret = is_valid ? (uint64_t)(seconds * 1e9) : 0;
    return is_valid;
}

/* Takes sizes such as 512, 64k, 1.5GiB and 100MB. Only kB, MB and so on are powers of ten. */
static bool parse_size(const char *text, uint64_t *ret)
{
    static const char prefixes[] = "KMGTP";
    char *end;
    double size = strtod(text, &end);
    if (!isdigit((unsigned char)*text))
        return false;
    end += strspn(end, " ");
    const char *prefix = *end ? strchr(prefixes, toupper((unsigned char)*end)) : NULL;
    end += !!prefix;
    const bool is_decimal = strcasecmp(end, "B") == 0;
    for (ptrdiff_t power = prefix ? prefix - prefixes + 1 : 0; power > 0; power--)
        size *= is_decimal ? 1000 : 1024;
    *ret = size < 0x1p63 ? (uint64_t)size : 0;
    return size < 0x1p63 &&
           (!*end || is_decimal || strcasecmp(end, "i") == 0 || strcasecmp(end, "iB") == 0);
}

static bool parse_sampling_interval(const char *text, uint64_t *ret)
{
    return parse_size(*text ? text : "64k", ret) && *ret >= 256 && *ret <= MW_LONGEST_INTERVAL;
}

static bool parse_budget(const char *text, mw_budgets *ret)
{
    const char *equals = strrchr(text, '=');
    uint64_t bytes;
    if (equals == text || !parse_size(equals ? equals + 1 : text, &bytes))
        return false;
    mw_vec_push(ret, {equals ? mw_format("%.*s", (int)(equals - text), text) : NULL, bytes});
    return true;
}

/* Stores the value in the option's field. It is "" if the option came without one. */
static struct mw_error *apply(struct mw_options *options, const struct mw_option *option,
                              const char *value)
{
    void *field = (char *)options + option->offset;
    const bool is_whole = !value[strspn(value, "0123456789")];
    const size_t number = strtoul(value, NULL, 10);
    switch (option->type) {
    case MW_OPTION_FLAG:
        *(bool *)field = true;
        break;
    case MW_OPTION_WORD:
        *(const char **)field = value;
        break;
    case MW_OPTION_WORDS:
        add_word(field, value);
        break;
    case MW_OPTION_CHOICE:
        return parse_choice(option, value, field);
    case MW_OPTION_VERDICTS:
        return parse_verdicts(option, value, field);
    case MW_OPTION_PERCENT:
        return require(parse_number(value, "%", 0, 100, field), option, value,
                       "a number from 0 to 100");
    case MW_OPTION_COUNT:
        *(size_t *)field = number;
        return require(is_whole, option, value, "a whole number");
    case MW_OPTION_STATUS:
        *(int *)field = (uint8_t)number;
        return require(is_whole && number <= UINT8_MAX, option, value, "a number from 0 to 255");
    case MW_OPTION_SECONDS:
        return require(parse_seconds(value, field), option, value,
                       "a number of seconds from 0.001 up");
    case MW_OPTION_INTERVAL:
        return require(parse_sampling_interval(value, field), option, value,
                       "a size from 256 bytes to 256 MiB");
    case MW_OPTION_BUDGET:
        return require(parse_budget(value, field), option, value,
                       "a size such as 512MiB or heap=2G");
    case MW_OPTION_LEAK_KINDS:
        return require(mw_parse_leak_kinds(value, field), option, value,
                       "definite, indirect, possible, reachable, all or none");
    }
    return NULL;
}

/* What getopt_long returns for the option: its letter, or else a number that is no character. */
static int code_of(const struct mw_option *option)
{
    return option->letter ?: UCHAR_MAX + 1 + (int)(option - mw_option_table);
}

/* Acts on what getopt_long has returned for `word`: an option's code, ':' if the option's value is
 * missing, or '?' if the option is unknown or was given a value that it does not take. */
static struct mw_error *take_option(struct mw_options *options, const char *word, int code)
{
    mw_each_option (option, options->command) {
        /* getopt_long takes abbreviations. We do not: a new option could make one ambiguous. */
        const bool is_abbreviated = word[1] == '-' && !mw_starts_with(word + 2, option->name);
        if (is_abbreviated || code_of(option) != (code == '?' || code == ':' ? optopt : code))
            continue;
        if (code == '?')
            return mw_error_create("--%s takes no value", option->name);
        if (mw_option_argument(option) == required_argument && (code == ':' || !*optarg))
            return mw_error_create("--%s needs a value: %s", option->name, option->value);
        return apply(options, option, optarg ?: "");
    }
    const char *name = mw_commands[options->command].name;
    return mw_error_create("%s has no option %s; see `memwhy %s --help`", name, word, name);
}

static struct mw_error *parse_words(struct mw_options *options, int argc, char *const *argv)
{
    enum { OPERAND = 1 };
    mw_autovec MW_VEC(struct option) names = {0};
    mw_autobuffer letters = {0};
    /* '-' returns each operand in its turn, whether or not POSIXLY_CORRECT is set. ':' leaves the
     * error messages to us. */
    mw_buffer_puts(&letters, "-:");
    mw_each_option (option, options->command) {
        mw_vec_push(&names, {option->name, mw_option_argument(option), NULL, code_of(option)});
        if (option->letter)
            mw_buffer_printf(&letters, "%c%s", option->letter, option->value ? ":" : "");
    }
    mw_vec_push(&names, {0});

    /* The first operand of `run` and `check` is a program, and the words after it are its own. */
    const bool takes_program = options->command == MW_RUN || options->command == MW_CHECK;
    struct mw_error *error = NULL;
    while (!error && !(takes_program && options->operands.count)) {
        const char *word = argv[optind];
        const int code = getopt_long(argc, argv, mw_buffer_text(&letters), names.items, NULL);
        if (code == -1)
            break;
        if (code == OPERAND)
            add_word(&options->operands, word);
        else
            error = take_option(options, word, code);
    }
    for (int at = optind; at < argc; at++)
        add_word(&options->operands, argv[at]);
    return error;
}

struct mw_error *mw_options_init(struct mw_options *options, enum mw_command_id id, int argc,
                                 char *const *argv)
{
    *options = (struct mw_options){id,
                                   .tree.threshold = 1,
                                   .top = 50,
                                   .tolerance = 5,
                                   .leak_check = MW_LEAK_CHECK,
                                   .counted_leaks = 1 << MW_DEFINITE | 1 << MW_POSSIBLE};
    options->shown_leaks = options->counted_leaks | 1 << MW_INDIRECT;
    struct mw_error *error = parse_words(options, argc, argv);
    const struct mw_command *command = &mw_commands[id];
    const bool has_too_many = options->operands.count > command->most_operands;
    const bool has_too_few = options->operands.count < command->least_operands;
    if (error || options->help || options->core || !(has_too_many || has_too_few))
        return error;
    return mw_error_create("%s: memwhy %s [OPTION]... %s",
                           has_too_many ? "too many operands" : "an operand is missing",
                           command->name, command->operands);
}

void mw_options_deinit(struct mw_options *options)
{
    mw_vec_each (budget, &options->budgets)
        free((char *)budget->domain);
    mw_vec_deinit(&options->budgets);
    mw_vec_deinit(&options->suppressions);
    mw_vec_deinit(&options->allocators);
    mw_vec_deinit(&options->debug_folders);
    mw_vec_deinit(&options->operands);
}
