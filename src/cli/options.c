#include "cli/options.h"

#include <ctype.h>

#include "analysis/suppressions.h"
#include "base/buffer.h"
#include "base/text.h"
#include "cli/option_table.h"
#include "ledger/layout.h"

static void add_word(mw_word_list *list, const char *word)
{
    mw_vec_push(list, word);
    mw_vec_push(list, NULL);
    list->count--;
}

static struct mw_error *bad_value(const struct mw_option *option, const char *value,
                                  const char *wanted)
{
    return mw_error_create("--%s takes %s, not '%s'", option->name, wanted, value);
}

static struct mw_error *parse_choice(const struct mw_option *option, const char *value,
                                     unsigned *ret)
{
    const char *choice = option->value ?: "";
    for (*ret = 0; *choice; ++*ret) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(value) && strncmp(choice, value, length) == 0)
            return NULL;
        choice += length + (choice[length] != '\0');
    }
    return bad_value(option, value, option->value);
}

static struct mw_error *parse_verdicts(const struct mw_option *option, const char *value,
                                       uint32_t *ret)
{
    mw_autofree char *copy = mw_format("%s", value);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, ","));) {
        mw_autobuffer known = {0};
        unsigned verdict = 0;
        for (; verdict < MW_VERDICT_COUNT && !mw_equal(name, mw_verdict_name(verdict)); verdict++)
            mw_buffer_printf(&known, "%s%s", verdict ? "|" : "", mw_verdict_name(verdict));
        if (verdict == MW_VERDICT_COUNT)
            return bad_value(option, name, mw_buffer_text(&known));
        *ret |= 1U << verdict;
    }
    return NULL;
}

static struct mw_error *parse_seconds(const struct mw_option *option, const char *value,
                                      uint64_t *ret)
{
    char *end;
    const double seconds = strtod(value, &end);
    if ((*end && !mw_equal(end, "s")) || !(seconds >= 0.001 && seconds <= 1e9))
        return bad_value(option, value, "a number of seconds from 0.001 up");
    *ret = (uint64_t)(seconds * 1e9);
    return NULL;
}

/* As people write them: 512, 64k, 1.5GiB, 100MB. Only kB, MB and so on are powers of ten. */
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
    for (; prefix && prefix >= prefixes; prefix = prefix == prefixes ? NULL : prefix - 1)
        size *= is_decimal ? 1000 : 1024;
    *ret = size < 0x1p63 ? (uint64_t)size : 0;
    return size < 0x1p63 &&
           (!*end || is_decimal || strcasecmp(end, "i") == 0 || strcasecmp(end, "iB") == 0);
}

static struct mw_error *parse_budget(const struct mw_option *option, const char *value,
                                     mw_budgets *ret)
{
    const char *equals = strrchr(value, '=');
    uint64_t bytes;
    if (equals == value || !parse_size(equals ? equals + 1 : value, &bytes))
        return bad_value(option, value, "a size such as 512MiB or heap=2G");
    mw_vec_push(ret, {equals ? mw_format("%.*s", (int)(equals - value), value) : NULL, bytes});
    return NULL;
}

static struct mw_error *parse_percent(const struct mw_option *option, const char *value,
                                      double *ret)
{
    char *end;
    *ret = strtod(value, &end);
    if (end == value || (*end && !mw_equal(end, "%")) || !(*ret >= 0 && *ret <= 100))
        return bad_value(option, value, "a number from 0 to 100");
    return NULL;
}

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
    case MW_OPTION_PERCENT:
        return parse_percent(option, value, field);
    case MW_OPTION_COUNT:
        *(size_t *)field = number;
        return is_whole ? NULL : bad_value(option, value, "a whole number");
    case MW_OPTION_STATUS:
        *(int *)field = (uint8_t)number;
        return is_whole && number <= UINT8_MAX ? NULL
                                               : bad_value(option, value, "a number from 0 to 255");
    case MW_OPTION_SECONDS:
        return parse_seconds(option, value, field);
    case MW_OPTION_INTERVAL:
        if (!parse_size(*value ? value : "64k", field) ||
            *(uint64_t *)field - 256 > MW_LONGEST_INTERVAL - 256)
            return bad_value(option, value, "a size from 256 bytes to 256 MiB");
        break;
    case MW_OPTION_BUDGET:
        return parse_budget(option, value, field);
    case MW_OPTION_VERDICTS:
        return parse_verdicts(option, value, field);
    case MW_OPTION_LEAK_KINDS:
        if (!mw_parse_leak_kinds(value, field))
            return bad_value(option, value, "definite, indirect, possible, reachable, all or none");
        break;
    }
    return NULL;
}

/* Also finds a value in the same word: --name=VALUE or -xVALUE. */
static const struct mw_option *find_option(enum mw_command_id command, const char *word,
                                           const char **value_ret)
{
    mw_each_option (option, command) {
        size_t length = strlen(option->name);
        if (word[1] == option->letter) {
            *value_ret = word[2] ? word + 2 : NULL;
            return option;
        }
        if (word[1] == '-' && mw_starts_with(word + 2, option->name) &&
            (!word[2 + length] || word[2 + length] == '=')) {
            *value_ret = word[2 + length] ? word + 3 + length : NULL;
            return option;
        }
    }
    return NULL;
}

static struct mw_error *parse_option(struct mw_options *options, enum mw_command_id command,
                                     char *const **words)
{
    const char *word = **words;
    const char *value = NULL;
    const struct mw_option *option = find_option(command, word, &value);
    if (!option)
        return mw_error_create("%s has no option %s; see `memwhy %s --help`",
                               mw_commands[command].name, word, mw_commands[command].name);
    if (!option->value)
        return value ? mw_error_create("--%s takes no value", option->name)
                     : apply(options, option, "");
    if (*option->value == '[')
        return apply(options, option, value ?: "");
    if (!value && (*words)[1])
        value = *++*words;
    if (!value || !*value)
        return mw_error_create("--%s needs a value: %s", option->name, option->value);
    return apply(options, option, value);
}

struct mw_error *mw_options_init(struct mw_options *options, enum mw_command_id id,
                                 char *const *words)
{
    *options = (struct mw_options){id,
                                   .tree.threshold = 1,
                                   .top = 50,
                                   .tolerance = 5,
                                   .leak_check = MW_LEAK_CHECK,
                                   .counted_leaks = 1 << MW_DEFINITE | 1 << MW_POSSIBLE,
                                   .shown_leaks = (1 << MW_REACHABLE) - 1};
    for (bool options_ended = false; *words; words++) {
        struct mw_error *error;
        if (options_ended || (*words)[0] != '-' || !(*words)[1]) {
            add_word(&options->operands, *words);
            options_ended |= id == MW_RUN || id == MW_CHECK; /* the rest are the program's */
        } else if (mw_equal(*words, "--")) {
            options_ended = true;
        } else if ((error = parse_option(options, id, &words))) {
            return error;
        }
    }
    const struct mw_command *command = &mw_commands[id];
    if (!options->help && !options->core &&
        (options->operands.count < command->least_operands ||
         options->operands.count > command->most_operands))
        return mw_error_create("%s: memwhy %s [OPTION]... %s",
                               options->operands.count > command->most_operands
                                   ? "too many operands"
                                   : "an operand is missing",
                               command->name, command->operands);
    return NULL;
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

void mw_print_options(enum mw_command_id command, FILE *out)
{
    mw_each_option (option, command) {
        fprintf(out, option->letter ? "  -%c, " : "  ", option->letter);
        fprintf(out, "--%s%s%s\n      %s\n", option->name,
                option->value && *option->value != '[' ? " " : "", option->value ?: "",
                option->help);
    }
}
