/* Wrappers around a driver's functions. A program reaches a driver by linking, through dlsym, or
 * through the driver's own lookup, and each route may lead to different code. So a function has one
 * exported wrapper, and a few stand-ins that are returned in place of what a lookup found. */
#pragma once

#include "probe/hooks/foreign.h"
#include "probe/start.h"

enum { MW_LOOKUPS = 4 };

struct mw_wrapped {
    struct mw_foreign linked;
    void *stand_ins[MW_LOOKUPS];
    void *found[MW_LOOKUPS]; /* what each of them stands for */
};

/* NULL if no function of that name is wrapped. */
struct mw_wrapped *mw_wrapped_named(const char *name);

/* What to hand out in place of `found`: itself, if need be. */
void *mw_wrapped_stand_in(struct mw_wrapped *wrapped, void *found);

bool mw_is_in_probe(const void *address);

/* One call of a driver. */
struct mw_call {
    void *real; /* NULL if there is no driver */
    struct mw_origin origin;
    uint64_t stamp; /* see devices/entry_map.h; 0 if the driver is calling itself */
    enum mw_mode outer;
    int error_number;
};

/* Around the real call, during which the driver's own heap calls are recorded as anyone's are.
 * If mw_call_end gives true, record the outcome and then call mw_call_leave. */
void mw_call_begin(struct mw_call *call);
MW_MUST_CHECK bool mw_call_end(struct mw_call *call);
void mw_call_leave(const struct mw_call *call);

/* Calls another function of the same driver, if it has it, and tells whether that gave 0. */
#define mw_call_ask(call, function, ...)                                                           \
    ({                                                                                             \
        __typeof__(function) *mw_asked = mw_foreign(#function, (call)->real);                      \
        mw_asked &&mw_asked(__VA_ARGS__) == 0;                                                     \
    })

/* NOLINTBEGIN(bugprone-macro-parentheses): types and parameter lists cannot be bracketed */
#define MW_STAND_IN(number, type, name, parameters, arguments)                                     \
    static type name##_##number parameters                                                         \
    {                                                                                              \
        struct mw_call call = {mw_peek(name##_wrapped.found[number]), MW_ORIGIN};                  \
        return on_##name(&call, MW_UNBRACKET arguments);                                           \
    }

/* Defines the wrappers. The body that follows has `call` beside the parameters. */
#define MW_WRAP(type, name, parameters, arguments)                                                 \
    static struct mw_wrapped name##_wrapped;                                                       \
    static MW_NOINLINE type on_##name(struct mw_call *call, MW_UNBRACKET parameters);              \
    MW_STAND_IN(0, type, name, parameters, arguments)                                              \
    MW_STAND_IN(1, type, name, parameters, arguments)                                              \
    MW_STAND_IN(2, type, name, parameters, arguments)                                              \
    MW_STAND_IN(3, type, name, parameters, arguments)                                              \
    static struct mw_wrapped name##_wrapped = {{#name}, {name##_0, name##_1, name##_2, name##_3}}; \
    MW_EXPORT type name parameters;                                                                \
    MW_HOOK_ROW(name, #name, .wrapped = &name##_wrapped);                                          \
    type name parameters                                                                           \
    {                                                                                              \
        struct mw_call call = {                                                                    \
            mw_foreign_find(&name##_wrapped.linked, __builtin_return_address(0)), MW_ORIGIN};      \
        return on_##name(&call, MW_UNBRACKET arguments);                                           \
    }                                                                                              \
    static type on_##name(struct mw_call *call, MW_UNBRACKET parameters)

/* In such a body: makes the real call and returns its `result`, running `record` in between. */
#define MW_FORWARD(name, arguments, without_driver, record)                                        \
    if (!call->real)                                                                               \
        return without_driver;                                                                     \
    mw_call_begin(call);                                                                           \
    __auto_type result = ((__typeof__(name) *)call->real)arguments;                                \
    if (mw_call_end(call)) {                                                                       \
        record;                                                                                    \
        mw_call_leave(call);                                                                       \
    }                                                                                              \
    return result
/* NOLINTEND(bugprone-macro-parentheses) */
