/* A split policy in C: on a leaf, cut `gap` items after the new one, if that is legal.
 *
 *     cc -shared -fPIC -I crates/policy/include crates/plugin/examples/after_new.c -o libafter.so
 */
#include <highkey_policy.h>

/* The state is only a digit, so it is kept in the pointer itself. */
static bool create(highkey_values values, void **state, const highkey_reporter *reporter) {
    highkey_bytes gap = values.start[0];
    if (gap.len != 1 || gap.start[0] < '0' || gap.start[0] > '9') {
        reporter->report(reporter->context, (highkey_bytes)HIGHKEY_TEXT("`gap` must be a digit"));
        return false;
    }
    *state = (void *)(uintptr_t)(gap.start[0] - '0');
    return true;
}

static highkey_answer choose(const void *state, const highkey_view *view, double aim,
                             const highkey_reporter *reporter) {
    (void)aim, (void)reporter;
    if (view->level == 0 && view->new_item != HIGHKEY_NO_ITEM) {
        size_t wanted = view->new_item + 1 + (uintptr_t)state;
        for (size_t i = 0; i < view->point_count; i++) {
            if (view->points[i].first_right == wanted) {
                return (highkey_answer){.tag = HIGHKEY_SPLIT, .first_right = wanted};
            }
        }
    }
    return (highkey_answer){.tag = HIGHKEY_PASS};
}

static const highkey_setting settings[] = {
    {HIGHKEY_TEXT("gap"), HIGHKEY_TEXT("0"), HIGHKEY_TEXT("Items to keep after the new one")},
};

static const highkey_descriptor descriptor = {
    .size = sizeof(highkey_descriptor),
    .version = HIGHKEY_VERSION,
    .name = HIGHKEY_TEXT("after-new"),
    .description = HIGHKEY_TEXT("Cuts a leaf just after its new item"),
    .settings = settings,
    .setting_count = 1,
    .create = create,
    .choose = choose,
};

const highkey_descriptor *highkey_entry(void) { return &descriptor; }
