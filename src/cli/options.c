#include "cli/options.h"

#include "base/buffer.h"
#include "base/text.h"
#include "evidence/suppressions.h"

#define CHECK (1U << MW_CHECK)
#define RUN (1U << MW_RUN | CHECK)
#define REPORT (1U << MW_REPORT)
#define HANG (1U << MW_HANG)
#define EXPLAIN (1U << MW_EXPLAIN)
#define ANSWER (REPORT | EXPLAIN)
#define PACK (1U << MW_PACK)
#define ALL ((1U << MW_COMMAND_COUNT) - 1)

enum option_id {
    OUTPUT,
    FORMAT,
    PROCESS,
    DOMAIN,
    MOMENT,
    THRESHOLD,
    DIRECTION,
    ALLOCATOR,
    TOP,
    FAIL_ON,
    DEBUG_DIR,
    PYTHON_OBJECTS,
    INTERPRETER_FRAMES,
    HANG_AFTER,
    GUARD,
    SUPPRESSIONS,
    GENERATE,
    ERROR_STATUS,
    COUNTED_LEAKS,
    SHOWN_LEAKS,
    LEAK_CHECK,
    TREE,
    CORE,
    INTERVAL,
    QUIET,
    HELP,
};

/* A value with bars in it lists the choices, in the order of their enum. One in brackets
 * may be left out. */
static const struct option {
    enum option_id id;
    unsigned commands;
    char letter;
    const char *name;
    const char *value;
    const char *help;
} table[] = {
    {OUTPUT, RUN, 'o', "output", "RECORDING", "where to record (default: memwhy.PROGRAM.PID.mwhy)"},
    {GUARD, CHECK, 0, "guard", NULL,
     "put blocks against protected pages, to stop at a bad read or write; slower"},
    {SUPPRESSIONS, CHECK, 0, "suppressions", "FILE",
     "Valgrind's or LeakSanitizer's; may be repeated"},
    {GENERATE, CHECK, 0, "gen-suppressions", "[=FILE]",
     "write suppressions for what is found (default: to standard error)"},
    {ERROR_STATUS, CHECK, 0, "error-exitcode", "STATUS",
     "exit with it after an error or a leak that counts"},
    {COUNTED_LEAKS, CHECK, 0, "errors-for-leak-kinds", "KIND,...",
     "the leaks that count (default: definite,possible)"},
    {SHOWN_LEAKS, CHECK, 0, "show-leak-kinds", "KIND,...",
     "those that get suppressions (default: definite,indirect,possible)"},
    {LEAK_CHECK, CHECK, 0, "leak-check", "no|summary|yes|full", "any but no scans for leaks"},
    {OUTPUT, ANSWER | HANG, 'o', "output", "FILE", "write there, not to standard output"},
    {FORMAT, ANSWER, 'f', "format", "text|json|massif", "the format (default: text)"},
    {FORMAT, HANG, 'f', "format", "text|json", "the format (default: text)"},
    {TREE, HANG, 't', "tree", NULL, "also look at all their descendants"},
    {CORE, HANG, 0, "core", "FILE", "read a core dump instead of a process"},
    {INTERVAL, HANG, 0, "interval", "SECONDS", "how long to watch for progress (default: 0.15)"},
    {PROCESS, HANG, 'p', "process", "PID|NAME|#N", "the one to show, of several"},
    {PROCESS, ANSWER, 'p', "process", "PID|NAME|#N", "the process, or the event in a log, to show"},
    {DOMAIN, REPORT, 'd', "domain", "NAME",
     "the kind of memory: heap, mmap, cuda:0, torch:cpu, ..."},
    {MOMENT, ANSWER, 0, "at", "peak|end", "the moment to show (default: peak)"},
    {THRESHOLD, ANSWER, 0, "threshold", "PERCENT", "fold smaller branches (default: 1)"},
    {DIRECTION, ANSWER, 0, "direction", "callers|callees",
     "grow the tree from the allocation outwards (default), or from main inwards"},
    {ALLOCATOR, RUN | ANSWER, 0, "alloc-fn", "FUNCTION",
     "blame its callers, as for malloc; may have * and ?, and be repeated"},
    {TOP, ANSWER, 0, "top", "COUNT", "sites in JSON by each measure (default: 50; 0 for all)"},
    {FAIL_ON, ANSWER | HANG, 0, "fail-on", "VERDICT,...",
     "exit with status 1 on one of these verdicts"},
    {DEBUG_DIR, RUN | REPORT | HANG | PACK, 0, "debug-dir", "FOLDER",
     "also look here for separate debug files; may be repeated"},
    {PYTHON_OBJECTS, RUN, 0, "python-objects", NULL,
     "count each small Python object, not the arenas that hold them; slower"},
    {INTERPRETER_FRAMES, RUN | HANG, 0, "interpreter-frames", NULL,
     "keep CPython's own native frames in the stacks"},
    {HANG_AFTER, RUN, 0, "hang-after", "SECONDS",
     "when it has stalled so long, print and record what its threads wait for"},
    {QUIET, RUN, 'q', "quiet", NULL, "print no summary"},
    {HELP, ALL, 'h', "help", NULL, "show this help"},
};

static void add_word(mw_word_list *list, const char *word)
{
    mw_vec_push(list, word);
    mw_vec_push(list, NULL);
    list->count--;
}

static struct mw_error *bad_value(const struct option *option, const char *value,
                                  const char *wanted)
{
    return mw_error_create("--%s takes %s, not '%s'", option->name, wanted, value);
}

static struct mw_error *parse_choice(const struct option *option, const char *value, unsigned *ret)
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

static struct mw_error *parse_verdicts(const struct option *option, const char *value,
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

static struct mw_error *parse_seconds(const struct option *option, const char *value, uint64_t *ret)
{
    char *end;
    const double seconds = strtod(value, &end);
    if ((*end && !mw_equal(end, "s")) || !(seconds >= 0.001 && seconds <= 1e9))
        return bad_value(option, value, "a number of seconds from 0.001 up");
    *ret = (uint64_t)(seconds * 1e9);
    return NULL;
}

static struct mw_error *apply(struct mw_options *options, const struct option *option,
                              const char *value)
{
    char *end;
    switch (option->id) {
    case OUTPUT:
        options->output = value;
        break;
    case FORMAT:
        return parse_choice(option, value, &options->format);
    case PROCESS:
        options->process = value;
        break;
    case DOMAIN:
        options->domain = value;
        break;
    case MOMENT:
        return parse_choice(option, value, &options->tree.moment);
    case THRESHOLD:
        options->tree.threshold = strtod(value, &end);
        if (end == value || (*end && !mw_equal(end, "%")) ||
            !(options->tree.threshold >= 0 && options->tree.threshold <= 100))
            return bad_value(option, value, "a number from 0 to 100");
        break;
    case DIRECTION:
        return parse_choice(option, value, &options->tree.direction);
    case ALLOCATOR:
        add_word(&options->allocators, value);
        break;
    case TOP:
        options->top = strtoul(value, NULL, 10);
        if (value[strspn(value, "0123456789")])
            return bad_value(option, value, "a whole number");
        break;
    case FAIL_ON:
        return parse_verdicts(option, value, &options->fail_on);
    case DEBUG_DIR:
        add_word(&options->debug_folders, value);
        break;
    case PYTHON_OBJECTS:
        options->python_objects = true;
        break;
    case INTERPRETER_FRAMES:
        options->interpreter_frames = true;
        break;
    case HANG_AFTER:
        return parse_seconds(option, value, &options->hang_after);
    case GUARD:
        options->guard = true;
        break;
    case SUPPRESSIONS:
        add_word(&options->suppressions, value);
        break;
    case GENERATE:
        options->generated = value;
        break;
    case ERROR_STATUS:
        if (strtoul(value, &end, 10) > UINT8_MAX || *end)
            return bad_value(option, value, "a number from 0 to 255");
        options->error_status = (int)strtoul(value, NULL, 10);
        break;
    case COUNTED_LEAKS:
    case SHOWN_LEAKS:
        if (!mw_parse_leak_kinds(value, option->id == SHOWN_LEAKS ? &options->shown_leaks
                                                                  : &options->counted_leaks))
            return bad_value(option, value, "definite, indirect, possible, reachable, all or none");
        break;
    case LEAK_CHECK:
        return parse_choice(option, value, &options->leak_check);
    case TREE:
        options->tree_of_processes = true;
        break;
    case CORE:
        options->core = value;
        break;
    case INTERVAL:
        return parse_seconds(option, value, &options->interval);
    case QUIET:
        options->quiet = true;
        break;
    case HELP:
        options->help = true;
        break;
    }
    return NULL;
}

/* Also finds a value in the same word: --name=VALUE or -xVALUE. */
static const struct option *find_option(enum mw_command_id command, const char *word,
                                        const char **value_ret)
{
    for (const struct option *option = table; option < table + mw_countof(table); option++) {
        if (!(option->commands >> command & 1))
            continue;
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
    const struct option *option = find_option(command, word, &value);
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
        (!options->operands.count || options->operands.count > command->most_operands))
        return mw_error_create("%s: memwhy %s [OPTION]... %s",
                               options->operands.count ? "too many operands"
                                                       : "an operand is missing",
                               command->name, command->operands);
    return NULL;
}

void mw_options_deinit(struct mw_options *options)
{
    mw_vec_deinit(&options->suppressions);
    mw_vec_deinit(&options->allocators);
    mw_vec_deinit(&options->debug_folders);
    mw_vec_deinit(&options->operands);
}

void mw_print_options(enum mw_command_id command, FILE *out)
{
    for (const struct option *option = table; option < table + mw_countof(table); option++) {
        if (!(option->commands >> command & 1))
            continue;
        fprintf(out, option->letter ? "  -%c, " : "  ", option->letter);
        fprintf(out, "--%s%s%s\n      %s\n", option->name,
                option->value && *option->value != '[' ? " " : "", option->value ?: "",
                option->help);
    }
}
