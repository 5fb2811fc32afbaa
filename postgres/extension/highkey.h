/* What the files of the extension's C half share. */
#ifndef HIGHKEY_H
#define HIGHKEY_H

#include "access/nbtree.h"

#include "host.h"

/* What the server's own choice is called, in settings and in counts. */
#define HIGHKEY_STOCK "stock"

/* view.c */
extern void highkey_describe(Relation rel, Page page, OffsetNumber new_offset, IndexTuple new_tuple,
							 const BTSplitCandidate *candidates, int candidate_count,
							 highkey_page *described);

/* counts.c */
extern void highkey_counts_init(void);
extern void highkey_count(Oid index, const highkey_decision *decision);

#endif
