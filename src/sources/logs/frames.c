#include "sources/logs/frames.h"

#include "symbols/demangle.h"

enum { DEEPEST_STACK = 4096 };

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

struct mw_frame mw_script_frame(struct mw_stacks *stacks, enum mw_language language,
                                struct mw_slice function, struct mw_slice file, uint64_t line)
{
    return (struct mw_frame){.function = mw_intern_slice(stacks, function),
                             .file = mw_intern_slice(stacks, file),
                             .line = (uint32_t)line,
                             .language = language};
}

void mw_add_logged_frame(struct mw_stacks *stacks, const struct mw_frame *frame,
                         mw_frame_list *frames)
{
    if (frames->count < DEEPEST_STACK)
        mw_vec_push(frames, mw_intern_frame(stacks, frame));
    else if (frames->count == DEEPEST_STACK)
        mw_vec_push(frames, mw_intern_placeholder(stacks, "[deeper frames]"));
}

void mw_pending_stack_end(struct mw_pending_stack *stack, struct mw_stacks *stacks)
{
    if (stack->target && stack->frames.count)
        *stack->target = mw_stack_of(stacks, stack->frames.items, stack->frames.count);
    stack->frames.count = 0;
    stack->target = NULL;
}
