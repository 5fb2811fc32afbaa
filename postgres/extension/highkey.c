/*
 * Lets highkey's split policies choose where the server's B-tree pages are cut.
 *
 * Invariant: nothing that the hook reaches reads a catalog or a file. It runs with buffers locked,
 * perhaps those of a catalog's own index. So libraries are loaded when a setting is checked, and an
 * index is known only by what its relcache entry holds.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "highkey.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static char *policy;
static char *index_policy;

static btree_split_point_hook_type previous_hook;

/* Holds one page's description. It is emptied before each, as an error may have left one in it. */
static MemoryContext scratch;

static void
decide(const void *chain, Relation rel, Page page, OffsetNumber new_offset, IndexTuple new_tuple,
	   const BTSplitCandidate *candidates, int candidate_count, highkey_decision *decision)
{
	highkey_page described;
	MemoryContext callers;

	MemoryContextReset(scratch);
	callers = MemoryContextSwitchTo(scratch);
	highkey_describe(rel, page, new_offset, new_tuple, candidates, candidate_count, &described);
	MemoryContextSwitchTo(callers);
	highkey_host_decide(chain, &described, decision);
}

static int
choose_split_point(Relation rel, Page page, OffsetNumber new_offset, IndexTuple new_tuple,
				   const BTSplitCandidate *candidates, int candidate_count)
{
	highkey_decision decision = {.point = -1};
	const void *chain = highkey_host_chain(policy, index_policy, RelationGetRelid(rel),
										   RelationGetRelationName(rel));

	if (chain != NULL)
		decide(chain, rel, page, new_offset, new_tuple, candidates, candidate_count, &decision);
	highkey_count(RelationGetRelid(rel), &decision);

	if (decision.point == -1 && previous_hook != NULL)
		return previous_hook(rel, page, new_offset, new_tuple, candidates, candidate_count);
	return decision.point;
}

static bool
check_setting(bool (*check) (const char *, char[HIGHKEY_MESSAGE_SIZE]), const char *text)
{
	char		message[HIGHKEY_MESSAGE_SIZE];

	if (check(text, message))
		return true;
	GUC_check_errdetail("%s", message);
	return false;
}

static bool
check_policy(char **text, void **extra, GucSource source)
{
	return check_setting(highkey_host_check_policy, *text);
}

static bool
check_index_policy(char **text, void **extra, GucSource source)
{
	return check_setting(highkey_host_check_index_policy, *text);
}

void
_PG_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("highkey was not loaded when the server started"),
				 errhint("Add highkey to shared_preload_libraries, and restart the server.")));

	/* A chain can name a library to run, so these are for superusers. */
	DefineCustomStringVariable("highkey.policy",
							   "The chain of policies that splits B-tree pages.",
							   "With " HIGHKEY_STOCK ", the server chooses as it always does.",
							   &policy, HIGHKEY_STOCK, PGC_SUSET, 0, check_policy, NULL, NULL);
	DefineCustomStringVariable("highkey.index_policy",
							   "Chains for single indexes, in place of highkey.policy.",
							   "Write index=chain, with semicolons between several.",
							   &index_policy, "", PGC_SUSET, 0, check_index_policy, NULL, NULL);
	MarkGUCPrefixReserved("highkey");

	scratch = AllocSetContextCreate(TopMemoryContext, "highkey", 0, 128 * 1024, 1024 * 1024);
	highkey_counts_init();

	previous_hook = btree_split_point_hook;
	btree_split_point_hook = choose_split_point;
}
