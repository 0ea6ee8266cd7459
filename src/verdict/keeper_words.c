#include "verdict/keeper_words.h"

#include "base/text.h"
#include "catalog/retention.h"
#include "model/names.h"

enum { FIRST_HOPS = 4, LAST_HOPS = 2 };

static bool is_unnamed(const struct mw_keeper *keeper)
{
    return *keeper->name == '(' && mw_ends_with(keeper->name, ")");
}

void mw_add_keeper_name(struct mw_buffer *out, const struct mw_keeper *keeper)
{
    if (is_unnamed(keeper))
        mw_buffer_add(out, keeper->name + 1, strlen(keeper->name) - 2);
    else
        mw_buffer_printf(out, "%s%s", keeper->root == MW_ROOT_CYCLE ? "a cycle of " : "",
                         keeper->name);
}

/* Without template arguments, and without any scope but the standard library's. */
static void add_type(struct mw_buffer *out, const char *type)
{
    const char *end = *type == '<' ? type + strlen(type) : strchrnul(type, '<');
    const char *start = type;
    for (const char *at = type; at + 1 < end && !mw_starts_with(type, "std::"); at++)
        start = *at == ':' || *at == '.' ? at + 1 : start;
    mw_buffer_add(out, start, (size_t)(end - start));
}

static const char *article_of(const char *word)
{
    return strchr("aeioAEIO", *word) || mw_starts_with(word, "nd") ? "an" : "a";
}

void mw_add_keeper(struct mw_buffer *out, const struct mw_keeper *keeper)
{
    mw_add_keeper_name(out, keeper);
    if (is_unnamed(keeper) || keeper->root == MW_ROOT_CYCLE)
        return;
    mw_autobuffer type = {0};
    if (keeper->type)
        add_type(&type, keeper->type);
    const char *root = mw_root_name(keeper->root);
    if (keeper->named_hops <= 1)
        mw_buffer_printf(out, ", a %s%s%s", root, type.size ? " " : "", mw_buffer_text(&type));
    else
        mw_buffer_printf(out, ", %s %s under a %s", type.size ? article_of(type.bytes) : "a",
                         type.bytes ?: "member", root);
    if (keeper->function)
        mw_buffer_printf(out, " of %s", keeper->function);
    if (keeper->file)
        mw_buffer_printf(out, " in %s", mw_basename(keeper->file));
    mw_buffer_puts(out, ",");
}

static void add_hop(struct mw_buffer *out, const struct mw_hop *hop)
{
    mw_buffer_printf(out, "%s%s", hop->via ?: "", hop->via && hop->type ? " (" : "");
    if (hop->type)
        add_type(out, hop->type);
    mw_buffer_puts(out, hop->via && hop->type ? ")" : "");
}

void mw_add_keeper_path(struct mw_buffer *out, const struct mw_keeper *keeper)
{
    const bool is_cycle = keeper->root == MW_ROOT_CYCLE;
    mw_autovec MW_VEC(const struct mw_hop *) hops = {0};
    for (size_t at = is_cycle ? 0 : keeper->named_hops;
         at < (is_cycle ? keeper->named_hops : keeper->path.count); at++)
        if (keeper->path.items[at].via || !mw_is_plumbing_type(keeper->path.items[at].type))
            mw_vec_push(&hops, &keeper->path.items[at]);
    if (!hops.count || keeper->root == MW_ROOT_UNKNOWN)
        return;
    if (!is_cycle)
        mw_add_keeper_name(out, keeper);
    for (size_t at = 0; at < hops.count; at++) {
        const struct mw_hop *hop = hops.items[at];
        if (at >= FIRST_HOPS && at + LAST_HOPS < hops.count) {
            mw_buffer_puts(out, at == FIRST_HOPS ? " -> ..." : "");
            continue;
        }
        mw_buffer_puts(out, !at && (is_cycle || (hop->via && *hop->via == '[')) ? "" : " -> ");
        add_hop(out, hop);
    }
}
