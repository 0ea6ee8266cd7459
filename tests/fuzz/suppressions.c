#include "sources/recording/suppressions.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    mw_autofree char *text = mw_format("%.*s", (int)size, (const char *)bytes);
    mw_suppressions list = {0};
    struct mw_error *error = mw_suppressions_parse("file", text, &list);
    struct mw_stacks stacks;
    mw_stacks_init(&stacks);
    const struct mw_frame frame = {mw_intern(&stacks, "main"), mw_intern(&stacks, "a.c"),
                                   .line = 1};
    struct mw_check *check = mw_check_create();
    mw_vec_push(&check->leaks,
                {.stack = mw_stack_push(&stacks, 0, mw_intern_frame(&stacks, &frame))});
    if (!error)
        mw_suppress(&list, &stacks, check);
    mw_check_destroy(check);
    mw_stacks_deinit(&stacks);
    mw_error_destroy(error);
    mw_suppressions_deinit(&list);
    return 0;
}
