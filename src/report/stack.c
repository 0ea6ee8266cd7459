/* Prints one stack, folding runs of interpreter frames and of unnamed frames. */
#include "base/text.h"
#include "report/printer.h"

enum { MOST_SHOWN = 16, LEAST_FOLDED = 2 };

/* How many frames from `at` on belong to one interpreter, or are nameless in one library. */
static size_t foldable_run(const struct mw_printer *printer, const mw_frame_list *frames, size_t at)
{
    const struct mw_blame *blame = printer->blame;
    const char *module = mw_frame_at(blame->stacks, frames->items[at])->module;
    const bool is_interpreter = mw_blame_is_in(blame, frames->items[at], MW_INTERPRETER);
    size_t end = at;
    for (; end < frames->count; end++) {
        const struct mw_frame *frame = mw_frame_at(blame->stacks, frames->items[end]);
        if (is_interpreter ? !mw_blame_is_in(blame, frames->items[end], MW_INTERPRETER)
                           : frame->function || frame->line || frame->module != module)
            break;
    }
    return end - at;
}

void mw_print_stack(struct mw_printer *printer, mw_stack stack, size_t indent)
{
    mw_autovec mw_frame_list frames = {0};
    mw_stack_unfold(printer->blame->stacks, stack, &frames);
    if (frames.count)
        frames.count = mw_blame_without_startup(printer->blame, frames.items, frames.count);
    for (size_t at = 0, shown = 0; at < frames.count; shown++) {
        const size_t run = foldable_run(printer, &frames, at);
        const struct mw_component *component = mw_blame_component(printer->blame, frames.items[at]);
        const char *module = mw_frame_at(printer->blame->stacks, frames.items[at])->module;
        mw_print(printer, MW_PLAIN, "%*s", (int)indent, "");
        if (shown == MOST_SHOWN && frames.count - at > LEAST_FOLDED) {
            mw_print_line(printer, MW_DIM, "[%s more frames]", mw_count(frames.count - at));
            at = frames.count;
        } else if (run >= LEAST_FOLDED) {
            mw_print_line(printer, MW_DIM, "[%s frames in %s]", mw_count(run),
                          component ? component->name
                          : module  ? mw_basename(module)
                                    : "code without symbols");
            at += run;
        } else {
            mw_print_frame(printer, frames.items[at++]);
        }
    }
}
