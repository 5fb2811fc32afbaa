/* A policy in C that evens a full leaf out with its right sibling, and merges a sparse one into it.
 *
 *     cc -shared -fPIC -I crates/policy/include crates/plugin/examples/neighbour.c -o libneighbour.so
 */
#include <highkey_policy.h>

/* The pages' worth of bytes that the leaf and its sibling hold, or 2 if it has none. */
static double total(const highkey_leaf_view *view) {
    highkey_leaf sibling;
    if (!view->sibling(view->siblings, 0, &sibling)) {
        return 2;
    }
    return (double)(view->leaf.used + sibling.used) / view->capacity;
}

static highkey_answer choose(const void *state, const highkey_view *view, double aim,
                             const highkey_reporter *reporter) {
    (void)state, (void)view, (void)aim, (void)reporter;
    return (highkey_answer){.tag = HIGHKEY_PASS};
}

static highkey_spread spread(const void *state, const highkey_view *view,
                             const highkey_leaf_view *leaf, double aim,
                             const highkey_reporter *reporter) {
    (void)state, (void)view, (void)aim, (void)reporter;
    double each = total(leaf) / 2;
    if (each > 0.9) {
        return (highkey_spread){.tag = HIGHKEY_PASS};
    }
    return (highkey_spread){.tag = HIGHKEY_SPREAD, .siblings = 1, .fills = {each}};
}

static highkey_merge merge(const void *state, const highkey_leaf_view *leaf,
                           const highkey_reporter *reporter) {
    (void)state, (void)reporter;
    double fullest = leaf->in_vacuum ? leaf->fill_factor : 0.7;
    if (total(leaf) > fullest) {
        return (highkey_merge){.tag = HIGHKEY_KEEP};
    }
    return (highkey_merge){.tag = HIGHKEY_MERGE, .siblings = 1, .fullest = fullest};
}

static const highkey_descriptor descriptor = {
    .size = sizeof(highkey_descriptor),
    .version = HIGHKEY_VERSION,
    .name = HIGHKEY_TEXT("neighbour"),
    .description = HIGHKEY_TEXT("Spreads and merges with one sibling"),
    .choose = choose,
    .spread = spread,
    .merge = merge,
};

const highkey_descriptor *highkey_entry(void) { return &descriptor; }
