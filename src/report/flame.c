/* The flame graphs of the HTML report: a domain's stacks as a tree from main inwards. */
#include "report/export.h"
#include "report/json.h"

/* For each stack, with all that it calls. */
static uint64_t *weigh(const struct mw_stacks *stacks, const struct mw_domain *domain,
                       enum mw_flame_measure measure)
{
    uint64_t *weights = mw_zalloc(stacks->nodes.count, sizeof *weights);
    mw_vec_each (site, &domain->sites)
        weights[mw_without_hooks(stacks, site->stack)] +=
            measure == MW_FLAME_CALLS ? site->usage.calls : site->usage.at[measure].bytes;
    for (size_t stack = stacks->nodes.count; --stack > 0;)
        if (weights[stack])
            weights[stacks->nodes.items[stack].caller] += weights[stack];
    return weights;
}

/* The least power of two that no more than `most` weights reach. */
static uint64_t threshold_for(const uint64_t *weights, size_t count, size_t most)
{
    size_t by_bits[64] = {0};
    for (size_t i = 0; i < count; i++)
        if (weights[i])
            by_bits[63 - __builtin_clzl(weights[i])]++;
    int bits = 63;
    for (size_t kept = by_bits[bits]; bits > 0 && (kept += by_bits[bits - 1]) <= most;)
        bits--;
    return UINT64_C(1) << bits;
}

struct flame {
    const struct mw_stacks *stacks;
    struct mw_stacks tree; /* only its nodes are used: inlined frames get their own there */
    MW_VEC(uint64_t) weights;
};

static mw_stack descend(struct flame *flame, mw_stack node, mw_frame_id frame, uint64_t weight)
{
    mw_autofree mw_frame_list chain = {0};
    for (; frame; frame = mw_frame_at(flame->stacks, frame)->inlined_into)
        mw_vec_push(&chain, frame);
    while (chain.count) {
        node = mw_stack_push(&flame->tree, node, chain.items[--chain.count]);
        if (node == flame->weights.count)
            mw_vec_push(&flame->weights, 0);
        flame->weights.items[node] += weight;
    }
    return node;
}

json_t *mw_flame_json(struct mw_json_writer *writer, const struct mw_domain *domain,
                      enum mw_flame_measure measure, size_t most)
{
    const struct mw_stacks *stacks = writer->stacks;
    mw_autofree uint64_t *weights = weigh(stacks, domain, measure);
    mw_autofree mw_stack *node_of = mw_zalloc(stacks->nodes.count, sizeof *node_of);
    const uint64_t threshold = threshold_for(weights, stacks->nodes.count, most);
    struct flame flame = {stacks};
    mw_stacks_init(&flame.tree);
    mw_vec_push(&flame.weights, weights[0]);
    for (mw_stack stack = 1; stack < stacks->nodes.count; stack++) {
        const struct mw_stack_node *node = &stacks->nodes.items[stack];
        if (weights[stack] >= threshold)
            node_of[stack] = descend(&flame, node_of[node->caller], node->frame, weights[stack]);
    }
    json_t *array = mw_must_have(json_array());
    for (size_t at = 0; at < flame.weights.count; at++) {
        const struct mw_stack_node *node = &flame.tree.nodes.items[at];
        mw_json_append(array, json_integer(node->caller));
        mw_json_append(array, mw_json_frame(writer, node->frame));
        mw_json_append(array, json_integer((json_int_t)mw_min(flame.weights.items[at], INT64_MAX)));
    }
    mw_vec_deinit(&flame.weights);
    mw_stacks_deinit(&flame.tree);
    return array;
}
