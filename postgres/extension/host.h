/*
 * The Rust half of the extension, in ../host. Its `ffi` module mirrors this file.
 *
 * Invariant: calls go one way. Rust never calls the server, so no error can jump over its frames,
 * and each function here catches its own panics, so none can unwind into the server's.
 */
#ifndef HIGHKEY_HOST_H
#define HIGHKEY_HOST_H

#include "highkey_policy.h"

#define HIGHKEY_NAME_SIZE 64
#define HIGHKEY_MESSAGE_SIZE 512

/* A key column whose order is that of one of highkey's types. */
typedef struct
{
	const char *type;			/* highkey's name for it, or NULL if there is none */
	bool		descending;
} highkey_column;

/* A page that must split. All but `columns` and `values` is as in `highkey_view`. */
typedef struct
{
	uint32_t	level;
	uint32_t	capacity;
	uint16_t	key_columns;
	uint16_t	columns_shared_with_high_key;
	bool		leftmost;
	bool		rightmost;
	double		fill_factor;
	size_t		new_item;
	const highkey_item *items;
	size_t		item_count;
	const highkey_point *points;
	size_t		point_count;
	const highkey_column *columns;	/* one for each key column */
	const uint16_t *value_counts;	/* for each item: a pivot may lack trailing columns */
	const highkey_bytes *values;	/* `key_columns` for each item; `start` is NULL for NULL */
} highkey_page;

/* What a chain made of a page. Text is ASCII, ends with a zero byte, and may be empty. */
typedef struct
{
	int32_t		point;			/* an index into the points, or -1 for the server's own choice */
	char		decided_by[HIGHKEY_NAME_SIZE];
	char		aimed_by[HIGHKEY_NAME_SIZE];
	char		faulted[HIGHKEY_NAME_SIZE];
	char		fault[HIGHKEY_MESSAGE_SIZE];
} highkey_decision;

/* Each makes the chains that a setting names and keeps them, or else says why it cannot. */
extern bool highkey_host_check_policy(const char *text, char message[HIGHKEY_MESSAGE_SIZE]);
extern bool highkey_host_check_index_policy(const char *text, char message[HIGHKEY_MESSAGE_SIZE]);

/* The chain that two checked settings give an index, or NULL. It lasts until the next check. */
extern const void *highkey_host_chain(const char *policy, const char *index_policy,
									  uint32_t index_oid, const char *index_name);

extern void highkey_host_decide(const void *chain, const highkey_page *page,
								highkey_decision *decision);

#endif
