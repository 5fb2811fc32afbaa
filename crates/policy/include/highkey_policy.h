/* The interface of a highkey split policy, for plugins in C. See docs/policies.md.
 *
 * Export `highkey_entry`. The descriptor it returns, and all that points to, must never change
 * or be freed. What the host passes to a function is lent for that call only. No function may
 * unwind or longjmp into the host.
 */
#ifndef HIGHKEY_POLICY_H
#define HIGHKEY_POLICY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HIGHKEY_VERSION 1
#define HIGHKEY_NO_ITEM SIZE_MAX
#define HIGHKEY_MOST_SIBLINGS 4

/* Not terminated by a zero byte. Text is UTF-8. */
typedef struct {
    const char *start;
    size_t len;
} highkey_bytes;

#define HIGHKEY_TEXT(literal) {literal, sizeof(literal) - 1}

typedef struct {
    uint64_t lowest_tid, highest_tid;
    uint32_t size;
    uint16_t rows;
    uint16_t shared_columns; /* with the item before it */
} highkey_item;

typedef struct {
    uint32_t first_right, left_free, right_free;
    uint16_t kept_columns, pivot_size;
} highkey_point;

/* Grows at its end. Read a field that a later release added only if `size` covers it. */
typedef struct {
    uint32_t size;
    uint32_t level;
    uint32_t capacity;
    uint16_t key_columns, columns_shared_with_high_key;
    double fill_factor;
    size_t new_item; /* or HIGHKEY_NO_ITEM */
    bool leftmost, rightmost;
    const highkey_item *items;
    size_t item_count;
    const highkey_point *points; /* ascending, at least one, perhaps with gaps */
    size_t point_count;
    const void *keys;
    highkey_bytes (*key)(const void *keys, size_t item); /* `start` is NULL if there is none */
} highkey_view;

typedef struct {
    uint32_t id;   /* its page's number */
    uint32_t used; /* the bytes of its items and high key */
} highkey_leaf;

/* A full or sparse leaf that is not the last of its tree. Grows at its end, as highkey_view does. */
typedef struct {
    uint32_t size;
    uint32_t capacity;
    highkey_leaf leaf;
    double fill_factor;
    bool in_vacuum;
    highkey_bytes high_key;
    const void *siblings;
    /* Stores right sibling `n`, counted from 0, if it can take entries. Each costs a latch, and
     * perhaps a read from disk. Call it only on the thread that was given the view. */
    bool (*sibling)(const void *siblings, size_t n, highkey_leaf *out);
} highkey_leaf_view;

enum {
    HIGHKEY_PASS,
    HIGHKEY_AIM,
    HIGHKEY_SPLIT,
    HIGHKEY_PANICKED,
    HIGHKEY_SPREAD,
    HIGHKEY_MERGE,
    HIGHKEY_KEEP
};

typedef struct {
    uint32_t tag;
    size_t first_right; /* for HIGHKEY_SPLIT */
    double aim;         /* for HIGHKEY_AIM */
} highkey_answer;

typedef struct {
    uint32_t tag;      /* HIGHKEY_PASS or HIGHKEY_SPREAD */
    uint32_t new_page; /* not 0 if a new page follows the siblings */
    size_t siblings;
    /* From 0 to 1, for the leaf and each sibling. The last page, old or new, gets what is left. */
    double fills[HIGHKEY_MOST_SIBLINGS + 1];
    /* The most columns that each of those pages' high keys may keep, or 0 for any number. */
    uint16_t kept_columns[HIGHKEY_MOST_SIBLINGS + 1];
} highkey_spread;

typedef struct {
    uint32_t tag;    /* HIGHKEY_PASS, HIGHKEY_KEEP or HIGHKEY_MERGE */
    size_t siblings; /* that take the leaf's entries, and are filled from the left */
    double fullest;  /* the most that any may be filled, from 0 to 1 */
} highkey_merge;

/* Takes the reason for a refusal or for HIGHKEY_PANICKED, and copies it. */
typedef struct {
    void *context;
    void (*report)(void *context, highkey_bytes message);
} highkey_reporter;

typedef struct {
    highkey_bytes name, default_value, help;
} highkey_setting;

/* One for each declared setting, in order, with defaults filled in. */
typedef struct {
    const highkey_bytes *start;
    size_t len;
} highkey_values;

/* Grows at its end. A host takes a field that `size` does not cover for zero, and passes over a
 * field that it does not know. */
typedef struct {
    uint32_t size;    /* sizeof(highkey_descriptor) */
    uint32_t version; /* HIGHKEY_VERSION */
    highkey_bytes name, description;
    const highkey_setting *settings;
    size_t setting_count;
    /* Stores a state and returns true, or reports why not. If NULL, the state is NULL. */
    bool (*create)(highkey_values values, void **state, const highkey_reporter *reporter);
    /* Called from many threads at once. */
    highkey_answer (*choose)(const void *state, const highkey_view *view, double aim,
                             const highkey_reporter *reporter);
    /* Called once for each state, on any thread. May be NULL. */
    void (*destroy)(void *state);
    /* Asked of a full leaf just before `choose`, from many threads at once. May be NULL. */
    highkey_spread (*spread)(const void *state, const highkey_view *view,
                             const highkey_leaf_view *leaf, double aim,
                             const highkey_reporter *reporter);
    /* Asked of a sparse leaf, from many threads at once. May be NULL. */
    highkey_merge (*merge)(const void *state, const highkey_leaf_view *leaf,
                           const highkey_reporter *reporter);
} highkey_descriptor;

#ifdef _WIN32
__declspec(dllexport)
#else
__attribute__((visibility("default")))
#endif
const highkey_descriptor *highkey_entry(void);

#ifdef __cplusplus
}
#endif

#endif
