/* A plugin that uses every field of version 1 of the interface. Its `answer` setting says what it
 * does: `pass`, `aim`, `split`, or `echo`, which reports all that it was shown. */
#include "highkey_policy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How many states exist, which `echo` reports. */
static int states;

static bool create(highkey_values values, void **state, const highkey_reporter *reporter) {
    if (values.len != 2 || values.start[0].len == 0) {
        reporter->report(reporter->context, (highkey_bytes)HIGHKEY_TEXT("`answer` is empty"));
        return false;
    }
    *state = malloc(1);
    memcpy(*state, values.start[0].start, 1);
    states++;
    return true;
}

static void destroy(void *state) {
    free(state);
    states--;
}

static void echo(const highkey_view *view, double aim, const highkey_reporter *reporter) {
    const highkey_item *item = &view->items[view->item_count - 1];
    const highkey_point *point = &view->points[view->point_count - 1];
    highkey_bytes key = view->key(view->keys, 1);
    char text[400];
    int len = snprintf(
        text, sizeof text,
        "states %d, whole %d, aim %g, page %u %u %d %d %g %d %d, new %d, "
        "item %zu: %" PRIu64 " %" PRIu64 " %u %d %d, point %zu: %u %u %u %d %d, key %.*s %d",
        states, view->size >= sizeof *view, aim, view->level, view->capacity, view->key_columns,
        view->columns_shared_with_high_key, view->fill_factor, view->leftmost, view->rightmost,
        view->new_item == HIGHKEY_NO_ITEM ? -1 : (int)view->new_item, view->item_count,
        item->lowest_tid, item->highest_tid, item->size, item->rows, item->shared_columns,
        view->point_count, point->first_right, point->left_free, point->right_free,
        point->kept_columns, point->pivot_size, (int)key.len, key.start,
        view->key(view->keys, view->item_count).start == NULL);
    reporter->report(reporter->context, (highkey_bytes){text, (size_t)len});
}

static highkey_answer choose(const void *state, const highkey_view *view, double aim,
                             const highkey_reporter *reporter) {
    switch (*(const char *)state) {
    case 'a':
        return (highkey_answer){.tag = HIGHKEY_AIM, .aim = 0.25};
    case 's':
        return (highkey_answer){.tag = HIGHKEY_SPLIT, .first_right = view->points[0].first_right};
    case 'e':
        echo(view, aim, reporter);
        return (highkey_answer){.tag = HIGHKEY_PANICKED};
    default:
        return (highkey_answer){.tag = HIGHKEY_PASS};
    }
}

static const highkey_setting settings[] = {
    {HIGHKEY_TEXT("answer"), HIGHKEY_TEXT("pass"), HIGHKEY_TEXT("What to answer")},
    {HIGHKEY_TEXT("spare"), HIGHKEY_TEXT("1"), HIGHKEY_TEXT("Unused")},
};

/* What follows the descriptor in memory is not the host's to read. */
static const struct {
    highkey_descriptor descriptor;
    intptr_t beyond[4];
} exported = {
    {
        .size = sizeof(highkey_descriptor),
        .version = HIGHKEY_VERSION,
        .name = HIGHKEY_TEXT("frozen"),
        .description = HIGHKEY_TEXT("Built against version 1"),
        .settings = settings,
        .setting_count = 2,
        .create = create,
        .choose = choose,
        .destroy = destroy,
    },
    {-1, -1, -1, -1},
};

const highkey_descriptor *highkey_entry(void) { return &exported.descriptor; }
