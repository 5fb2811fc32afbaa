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

enum { HIGHKEY_PASS, HIGHKEY_AIM, HIGHKEY_SPLIT, HIGHKEY_PANICKED };

typedef struct {
    uint32_t tag;
    size_t first_right; /* for HIGHKEY_SPLIT */
    double aim;         /* for HIGHKEY_AIM */
} highkey_answer;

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
