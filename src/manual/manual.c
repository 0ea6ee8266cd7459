/* Runs during the build, and prints the man page or a shell's completion from the table of options.
 * Usage: memwhy-manual man|bash|zsh */
#include "base/text.h"
#include "cli/option_table.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `id` */
#define EACH(id) for (enum mw_command_id id = 0; (id) < MW_COMMAND_COUNT; (id)++)

static void print_escaped(const char *text, const char *special)
{
    for (; *text; text++)
        printf(strchr(special, *text) ? "\\%c" : "%c", *text);
}

static void print_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_escaped(text, "-");
    fputs(after, stdout);
}

static void print_man_option(const struct mw_option *option)
{
    puts(".TP");
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    print_roff("\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        print_roff(mw_option_argument(option) == optional_argument ? "\\fI" : " \\fI",
                   option->value, "\\fR");
    print_roff("\n\\&", option->help, "\n");
}

static void print_man(void)
{
    puts(".TH MEMWHY 1 \"\" \"memwhy " MW_VERSION "\"\n.nh\n.ad l\n.SH NAME\n"
         "memwhy \\- say why a program runs out of memory, leaks or hangs\n.SH SYNOPSIS\n.nf");
    EACH (id) {
        printf("\\fBmemwhy %s\\fR [\\fIOPTION\\fR]...", mw_commands[id].name);
        print_roff(" \\fI", mw_commands[id].operands, "\\fR\n");
    }
    puts(".fi\n.SH COMMANDS");
    EACH (id) {
        printf(".SS memwhy %s\n", mw_commands[id].name);
        print_roff("", mw_commands[id].description, "\n");
        mw_each_option (option, id)
            print_man_option(option);
    }
    puts(".SH EXIT STATUS\n\\fBrun\\fR and \\fBcheck\\fR end as their command did. The others exit "
         "with 0 for an answer, 1 when \\fB\\-\\-fail\\-on\\fR or \\fB\\-\\-peak\\-budget\\fR "
         "matched, and 2 when the input or the call is unusable.\n"
         ".SH SEE ALSO\nThe full manual is in \\fIshare/doc/memwhy\\fR.");
}

/* Prints the option's choices with spaces between them. Returns false if it has none. */
static bool print_choices(const struct mw_option *option, const char *before, const char *after)
{
    mw_autofree char *list = mw_option_choices(option);
    for (char *bar = list; bar && (bar = strchr(bar, '|'));)
        *bar = ' ';
    if (list)
        printf("%s%s%s", before, list, after);
    return list;
}

static bool takes_path(const struct mw_option *option)
{
    return strstr(option->value, "FILE") || strstr(option->value, "FOLDER") ||
           strstr(option->value, "RECORDING");
}

static void print_bash_command(enum mw_command_id id)
{
    printf("    %s)\n        case $previous in\n", mw_commands[id].name);
    mw_each_option (option, id) {
        if (mw_option_argument(option) != required_argument)
            continue;
        printf(option->letter ? "        -%c | " : "        ", option->letter);
        printf("--%s) ", option->name);
        if (!print_choices(option, "words='", "'"))
            fputs(takes_path(option) ? "return" : "compopt +o default 2>/dev/null; return", stdout);
        puts(" ;;");
    }
    printf("        *) [[ $current == -* ]] || return\n            words='");
    mw_each_option (option, id)
        printf(" --%s", option->name);
    puts("' ;;\n        esac ;;");
}

static void print_bash(void)
{
    puts("_memwhy() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]} words "
         "at\n"
         "    for ((at = 2; at < COMP_CWORD; at++)); do\n"
         "        [[ ${COMP_WORDS[at]} == -- ]] || continue\n"
         "        [[ ${COMP_WORDS[1]} =~ ^(run|check)$ ]] && declare -F _command_offset >/dev/null "
         "&&\n"
         "            _command_offset $((at + 1))\n"
         "        return\n"
         "    done\n"
         "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}\n"
         "    [[ $current == = ]] && current=\n"
         "    ((COMP_CWORD == 1)) && at= || at=${COMP_WORDS[1]}\n"
         "    case $at in");
    EACH (id)
        print_bash_command(id);
    printf("    '') words='--help --version");
    EACH (id)
        printf(" %s", mw_commands[id].name);
    puts("' ;;\n    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n}\n"
         "complete -o default -F _memwhy memwhy");
}

static void print_zsh_option(const struct mw_option *option, const char *name, const char *joint)
{
    printf("        \"*%s%s[", name, option->value ? joint : "");
    print_escaped(option->help, "[]\"`$");
    putchar(']');
    if (option->value) {
        fputs(mw_option_argument(option) == optional_argument ? "::value:" : ":value:", stdout);
        if (!print_choices(option, "(", ")"))
            fputs(takes_path(option) ? "_files" : " ", stdout);
    }
    puts("\" \\");
}

static void print_zsh(void)
{
    puts("#compdef memwhy\nif ((CURRENT == 2)); then\n    local -a commands=(");
    EACH (id)
        printf("        \"%s:%s\"\n", mw_commands[id].name, mw_commands[id].summary);
    puts("    )\n    _describe command commands\n    return\nfi\nshift words\n((CURRENT--))\ncase "
         "$words[1] in");
    EACH (id) {
        printf("%s)\n    _arguments -S \\\n", mw_commands[id].name);
        mw_each_option (option, id) {
            mw_autofree char *name = mw_format("--%s", option->name);
            print_zsh_option(option, name,
                             mw_option_argument(option) == optional_argument ? "=-" : "=");
            if (option->letter)
                print_zsh_option(option, (const char[]){'-', option->letter, 0}, "+");
        }
        printf("        '%s' ;;\n", id == MW_RUN || id == MW_CHECK ? "(-)*::command:_normal"
                                    : id == MW_HANG                ? "*:process:_pids"
                                                                   : "*:file:_files");
    }
    puts("esac");
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    (mw_equal(argv[1], "man") ? print_man : mw_equal(argv[1], "bash") ? print_bash : print_zsh)();
    return fflush(stdout) != 0;
}
