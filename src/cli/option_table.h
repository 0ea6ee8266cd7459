/* The commands and their options. The parser, the help, the man page and the shells' completions
 * are all built from these two tables, and a test compares the docs with the help. */
#pragma once

#include <getopt.h>

#include "cli/options.h"

struct mw_command {
    const char *name;
    const char *operands;
    const char *summary;
    const char *description;
    size_t least_operands;
    size_t most_operands;
};

/* How a value is parsed. Beside each is the type of the field that receives it. */
enum mw_option_type {
    MW_OPTION_FLAG,       /* bool */
    MW_OPTION_WORD,       /* const char * */
    MW_OPTION_WORDS,      /* mw_word_list */
    MW_OPTION_CHOICE,     /* an enum; see mw_choice_value */
    MW_OPTION_PERCENT,    /* double */
    MW_OPTION_COUNT,      /* size_t */
    MW_OPTION_STATUS,     /* int */
    MW_OPTION_SECONDS,    /* uint64_t, in nanoseconds */
    MW_OPTION_INTERVAL,   /* uint64_t, in bytes */
    MW_OPTION_BUDGET,     /* mw_budgets */
    MW_OPTION_VERDICTS,   /* uint32_t, a bit for each verdict */
    MW_OPTION_LEAK_KINDS, /* unsigned, a bit for each kind */
};

struct mw_option {
    enum mw_option_type type;
    size_t offset;     /* of its field in struct mw_options */
    unsigned commands; /* a bit for each command that takes it */
    char letter;       /* 0 if it has no short form */
    const char *name;
    const char *value; /* as the help shows it: "FILE", "peak|end", "[=OPTIONAL]", or NULL */
    const char *help;
};

extern const struct mw_command mw_commands[MW_COMMAND_COUNT];
extern const struct mw_option mw_option_table[];

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `option` */
#define mw_each_option(option, command)                                                            \
    for (const struct mw_option *option = mw_option_table; option->name; option++)                 \
        if (option->commands >> (command)&1)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline int mw_option_argument(const struct mw_option *option)
{
    if (!option->value)
        return no_argument;
    return *option->value == '[' ? optional_argument : required_argument;
}

/* The words that the option takes, as "a|b|c", or NULL if it has no such list. Free it. */
char *mw_option_choices(const struct mw_option *option);
/* The enum constant that a choice or a verdict's name stands for. */
unsigned mw_choice_value(const char *word);
