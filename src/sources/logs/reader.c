#include "sources/logs/reader.h"

#include "symbols/demangle.h"

void mw_name_frame(struct mw_stacks *stacks, struct mw_slice function, struct mw_frame *frame)
{
    if (!function.length || *function.start == '?')
        return;
    mw_autofree char *symbol = mw_must_have(strndup(function.start, function.length));
    char *clone = strstr(symbol, " [clone ");
    if (clone)
        *clone = '\0';
    mw_demangle_into(stacks, symbol, frame);
}

void mw_add_logged_frame(struct mw_stacks *stacks, const struct mw_frame *frame,
                         mw_frame_list *frames)
{
    if (frames->count < MW_DEEPEST_LOGGED_STACK)
        mw_vec_push(frames, mw_intern_frame(stacks, frame));
    else if (frames->count == MW_DEEPEST_LOGGED_STACK)
        mw_vec_push(frames, mw_intern_placeholder(stacks, "[deeper frames]"));
}

mw_stack mw_take_stack(struct mw_stacks *stacks, mw_frame_list *frames)
{
    const mw_stack stack = mw_stack_of(stacks, frames->items, frames->count);
    frames->count = 0;
    return stack;
}

void mw_set_command(struct mw_stacks *stacks, struct mw_process *process, struct mw_slice command)
{
    if (!(process->command = mw_intern_bytes(stacks, command.start, command.length)))
        return;
    const char *word = mw_intern_bytes(stacks, process->command, strcspn(process->command, " "));
    process->program = mw_intern(stacks, mw_basename(word ?: ""));
}
