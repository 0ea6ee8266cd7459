/* Every option. The parser, the help, the man page and the completions all come from here. */
#pragma once

#include "cli/options.h"

/* With the type of its field in struct mw_options. */
enum mw_option_type {
    MW_OPTION_FLAG,       /* bool */
    MW_OPTION_WORD,       /* const char * */
    MW_OPTION_WORDS,      /* mw_word_list */
    MW_OPTION_CHOICE,     /* an enum, in the order of the choices */
    MW_OPTION_PERCENT,    /* double */
    MW_OPTION_COUNT,      /* size_t */
    MW_OPTION_STATUS,     /* int */
    MW_OPTION_SECONDS,    /* uint64_t */
    MW_OPTION_INTERVAL,   /* uint64_t, in bytes */
    MW_OPTION_BUDGET,     /* mw_budgets */
    MW_OPTION_VERDICTS,   /* unsigned */
    MW_OPTION_LEAK_KINDS, /* unsigned */
};

struct mw_option {
    enum mw_option_type type;
    size_t offset;
    unsigned commands; /* a bit for each */
    char letter;
    const char *name;
    const char *value; /* bars separate choices; one in brackets may be left out */
    const char *help;
};

extern const struct mw_option mw_option_table[];

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `option` */
#define mw_each_option(option, command)                                                            \
    for (const struct mw_option *option = mw_option_table; option->name; option++)                 \
        if (option->commands >> (command)&1)
/* NOLINTEND(bugprone-macro-parentheses) */
