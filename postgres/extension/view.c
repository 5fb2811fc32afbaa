/*
 * Describes a page that must split, in the terms of the lab's `postgres` layout.
 *
 * Columns count as equal when their bytes are, as they do for the server's own strategies. That
 * takes no comparison function, and so holds for every type, collation and expression.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "utils/fmgroids.h"
#include "utils/pg_locale.h"
#include "utils/rel.h"

#include "highkey.h"

/* A row id is block * ROWS_PER_BLOCK + offset - 1, as in the lab. */
#define ROWS_PER_BLOCK MaxHeapTuplesPerPage

/* A tuple with its key columns taken out. */
typedef struct
{
	IndexTuple	tuple;
	int			count;			/* fewer than the key has, in a truncated pivot */
	Datum	   *datums;			/* as stored, so perhaps compressed */
	highkey_bytes *values;
} Key;

static uint64
row_id(ItemPointer tid)
{
	return (uint64) ItemPointerGetBlockNumberNoCheck(tid) * ROWS_PER_BLOCK +
		ItemPointerGetOffsetNumberNoCheck(tid) - 1;
}

static IndexTuple
tuple_at(Page page, OffsetNumber offset)
{
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

/* A value's bytes, without length header or compression. `word` holds one passed by value. */
static highkey_bytes
bytes_of(Datum datum, Form_pg_attribute attribute, Datum *word)
{
	struct varlena *plain;

	if (attribute->attbyval)
	{
		store_att_byval(word, datum, attribute->attlen);
		return (highkey_bytes) {(const char *) word, attribute->attlen};
	}
	if (attribute->attlen > 0)
		return (highkey_bytes) {DatumGetPointer(datum), attribute->attlen};
	if (attribute->attlen == -2)
		return (highkey_bytes) {DatumGetCString(datum), strlen(DatumGetCString(datum))};
	/* An index holds no pointer into a TOAST table, so this reads no relation. */
	plain = PG_DETOAST_DATUM_PACKED(datum);
	return (highkey_bytes) {VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain)};
}

/* Takes the key columns out of each key's tuple. Their values form one array. */
static void
read_keys(Relation rel, Key *keys, int key_count)
{
	TupleDesc	description = RelationGetDescr(rel);
	int			columns = IndexRelationGetNumberOfKeyAttributes(rel);
	Datum	   *datums = palloc(sizeof(Datum) * columns * key_count);
	Datum	   *words = palloc(sizeof(Datum) * columns * key_count);
	highkey_bytes *values = palloc0(sizeof(highkey_bytes) * columns * key_count);

	for (int i = 0; i < key_count; i++)
	{
		Key		   *key = &keys[i];

		key->datums = &datums[i * columns];
		key->values = &values[i * columns];
		for (int column = 0; column < key->count; column++)
		{
			bool		is_null;

			key->datums[column] = index_getattr(key->tuple, column + 1, description, &is_null);
			if (!is_null)
				key->values[column] = bytes_of(key->datums[column],
											   TupleDescAttr(description, column),
											   &words[i * columns + column]);
		}
	}
}

static Key
unread_key(Relation rel, IndexTuple tuple)
{
	int			columns = IndexRelationGetNumberOfKeyAttributes(rel);
	int			stored = BTreeTupleGetNAtts(tuple, rel);

	return (Key) {.tuple = tuple,.count = Min(stored, columns)};
}

static bool
are_equal(highkey_bytes a, highkey_bytes b)
{
	if (a.start == NULL || b.start == NULL)
		return a.start == b.start;
	return a.len == b.len && memcmp(a.start, b.start, a.len) == 0;
}

static int
shared_columns(const Key *a, const Key *b)
{
	int			shared = 0;

	while (shared < Min(a->count, b->count) && are_equal(a->values[shared], b->values[shared]))
		shared++;
	return shared;
}

static highkey_item
describe_item(IndexTuple tuple, bool is_leaf)
{
	highkey_item item = {.size = MAXALIGN(IndexTupleSize(tuple)) + sizeof(ItemIdData),.rows = 1};
	ItemPointer lowest = BTreeTupleGetHeapTID(tuple);

	/* A pivot has a row id only if it divides duplicates. */
	if (lowest != NULL)
		item.lowest_tid = item.highest_tid = row_id(lowest);
	if (is_leaf && BTreeTupleIsPosting(tuple))
	{
		item.highest_tid = row_id(BTreeTupleGetMaxHeapTID(tuple));
		item.rows = BTreeTupleGetNPosting(tuple);
	}
	return item;
}

/*
 * A new row that falls inside a posting list has changed places with the list's highest, but the
 * page does not show that yet. The row itself is out of reach, so the next highest stands in.
 */
static void
allow_for_posting_split(IndexTuple list, highkey_item *item, const highkey_item *new_item)
{
	if (item->rows > 1 && item->highest_tid == new_item->lowest_tid)
		item->highest_tid = row_id(BTreeTupleGetPostingN(list, item->rows - 2));
}

/* The size of a leaf's pivot that keeps this many columns of a key, and past those a row id. */
static Size
pivot_size(Relation rel, const Key *key, int kept_columns)
{
	Size		size = 0;
	unsigned short flags = 0;

	for (int column = 0; column < Min(kept_columns, key->count); column++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), column);
		Datum		datum = key->datums[column];

		if (key->values[column].start == NULL)
		{
			flags = INDEX_NULL_MASK;
			continue;
		}
		size = att_align_datum(size, attribute->attalign, attribute->attlen, datum);
		size = att_addlength_datum(size, attribute->attlen, datum);
	}
	size = MAXALIGN(IndexInfoFindDataOffset(flags) + size);
	if (kept_columns > key->count)
		size += MAXALIGN(sizeof(ItemPointerData));
	return size + sizeof(ItemIdData);
}

/* Whether text sorts by its bytes, as far as can be told without the catalogs. */
static bool
is_bytewise(Oid collation)
{
	if (collation != DEFAULT_COLLATION_OID)
		return collation == C_COLLATION_OID;
#if PG_VERSION_NUM >= 180000
	return pg_newlocale_from_collation(collation)->collate_is_c;
#else
	return lc_collate_is_c(collation);
#endif
}

/* The type of highkey's that sorts as this column does. Its comparison function tells. */
static const char *
ordered_as(Relation rel, int column)
{
	int16		options = rel->rd_indoption[column];

	/* In highkey, NULL is always the highest value. */
	if (((options & INDOPTION_DESC) != 0) != ((options & INDOPTION_NULLS_FIRST) != 0))
		return NULL;

	switch (index_getprocid(rel, column + 1, BTORDER_PROC))
	{
		case F_BTBOOLCMP:
			return "bool";
		case F_BTINT2CMP:
			return "int2";
		case F_BTINT4CMP:
			return "int4";
		case F_BTINT8CMP:
			return "int8";
		case F_BTFLOAT4CMP:
			return "float4";
		case F_BTFLOAT8CMP:
			return "float8";
		case F_DATE_CMP:
			return "date";
		case F_TIMESTAMP_CMP:
		case F_TIMESTAMPTZ_CMP:
			return "timestamp";
		case F_UUID_CMP:
			return "uuid";
		case F_BYTEACMP:
		case F_BTTEXT_PATTERN_CMP:
			return "bytea";
		case F_BTTEXTCMP:
			return is_bytewise(rel->rd_indcollation[column]) ? "bytea" : NULL;
		default:
			return NULL;
	}
}

static highkey_column *
describe_columns(Relation rel)
{
	int			count = IndexRelationGetNumberOfKeyAttributes(rel);
	highkey_column *columns = palloc(sizeof(highkey_column) * count);

	for (int column = 0; column < count; column++)
	{
		columns[column].type = ordered_as(rel, column);
		columns[column].descending = (rel->rd_indoption[column] & INDOPTION_DESC) != 0;
	}
	return columns;
}

/* The page's keys with the new one in its place, and after them the high key if there is one. */
static Key *
keys_of(Relation rel, Page page, IndexTuple new_tuple, int new_item, int item_count)
{
	BTPageOpaque opaque = BTPageGetOpaque(page);
	OffsetNumber offset = P_FIRSTDATAKEY(opaque);
	Key		   *keys = palloc(sizeof(Key) * (item_count + 1));

	for (int i = 0; i < item_count; i++)
		keys[i] = unread_key(rel, i == new_item ? new_tuple : tuple_at(page, offset++));
	/* An inner page's first item has no key, though before version 4 it did not say so. */
	if (!P_ISLEAF(opaque))
		keys[0].count = 0;
	keys[item_count] = P_RIGHTMOST(opaque) ? (Key) {0} : unread_key(rel, tuple_at(page, P_HIKEY));
	read_keys(rel, keys, item_count + 1);
	return keys;
}

/* Fills in `described`, with arrays in the current memory context and pointers into the page. */
void
highkey_describe(Relation rel, Page page, OffsetNumber new_offset, IndexTuple new_tuple,
				 const BTSplitCandidate *candidates, int candidate_count, highkey_page *described)
{
	BTPageOpaque opaque = BTPageGetOpaque(page);
	bool		is_leaf = P_ISLEAF(opaque);
	OffsetNumber first = P_FIRSTDATAKEY(opaque);
	int			item_count = PageGetMaxOffsetNumber(page) - first + 2;
	int			new_item = new_offset - first;
	Key		   *keys = keys_of(rel, page, new_tuple, new_item, item_count);
	highkey_item *items = palloc(sizeof(highkey_item) * item_count);
	uint16	   *value_counts = palloc(sizeof(uint16) * item_count);
	highkey_point *points = palloc(sizeof(highkey_point) * candidate_count);

	for (int i = 0; i < item_count; i++)
	{
		items[i] = describe_item(keys[i].tuple, is_leaf);
		items[i].shared_columns = i == 0 ? 0 : shared_columns(&keys[i - 1], &keys[i]);
		value_counts[i] = keys[i].count;
	}
	if (new_item > 0)
		allow_for_posting_split(keys[new_item - 1].tuple, &items[new_item - 1], &items[new_item]);

	for (int i = 0; i < candidate_count; i++)
	{
		int			right = candidates[i].firstrightoff - first + candidates[i].newitemonleft;
		int			kept = items[right].shared_columns + 1;

		points[i] = (highkey_point)
		{
			.first_right = right,
			.left_free = candidates[i].leftfree,
			.right_free = candidates[i].rightfree,
			.kept_columns = kept,
			.pivot_size = is_leaf ? pivot_size(rel, &keys[right], kept) : items[right].size,
		};
	}

	*described = (highkey_page)
	{
		.level = opaque->btpo_level,
		.capacity = PageGetPageSize(page) - SizeOfPageHeaderData - MAXALIGN(sizeof(*opaque)),
		.key_columns = IndexRelationGetNumberOfKeyAttributes(rel),
		.columns_shared_with_high_key = shared_columns(&keys[new_item], &keys[item_count]),
		.leftmost = P_LEFTMOST(opaque),
		.rightmost = P_RIGHTMOST(opaque),
		.fill_factor = BTGetFillFactor(rel) / 100.0,
		.new_item = new_item,
		.items = items,
		.item_count = item_count,
		.points = points,
		.point_count = candidate_count,
		.columns = describe_columns(rel),
		.value_counts = value_counts,
		.values = keys[0].values,
	};
}
