/*
 * Counts splits and faults, for each index and policy, in shared memory.
 *
 * One lock guards the table. It is taken after buffer locks, and nothing is locked under it.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"

#include "highkey.h"

/* Past this many pairs of index and policy, splits are counted together in `overflow`. */
#define MOST_ENTRIES 4096

typedef struct
{
	Oid			database;
	Oid			index;
	char		policy[HIGHKEY_NAME_SIZE];
} CountKey;

typedef struct
{
	int64		splits;
	int64		aims;
	int64		faults;
	char		last_fault[HIGHKEY_MESSAGE_SIZE];
} Counts;

typedef struct
{
	CountKey	key;
	Counts		counts;
} Entry;

static LWLock *lock;
static HTAB *table;
static Counts *overflow;

static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

PG_FUNCTION_INFO_V1(highkey_splits);
PG_FUNCTION_INFO_V1(highkey_reset);

static void
request_memory(void)
{
	if (previous_request_hook != NULL)
		previous_request_hook();
	RequestAddinShmemSpace(hash_estimate_size(MOST_ENTRIES, sizeof(Entry)) + sizeof(Counts));
	RequestNamedLWLockTranche("highkey", 1);
}

static void
attach_memory(void)
{
	HASHCTL		sizes = {.keysize = sizeof(CountKey),.entrysize = sizeof(Entry)};
	bool		existed;

	if (previous_startup_hook != NULL)
		previous_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	lock = &GetNamedLWLockTranche("highkey")->lock;
	table = ShmemInitHash("highkey counts", MOST_ENTRIES, MOST_ENTRIES, &sizes,
						  HASH_ELEM | HASH_BLOBS);
	overflow = ShmemInitStruct("highkey overflow", sizeof(Counts), &existed);
	if (!existed)
		memset(overflow, 0, sizeof(Counts));
	LWLockRelease(AddinShmemInitLock);
}

void
highkey_counts_init(void)
{
	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

/* The caller holds the lock exclusively. */
static Counts *
counts_of(Oid index, const char *policy)
{
	CountKey	key = {.database = MyDatabaseId,.index = index};
	bool		has_room = hash_get_num_entries(table) < MOST_ENTRIES;
	bool		existed;
	Entry	   *entry;

	strlcpy(key.policy, policy, sizeof(key.policy));
	entry = hash_search(table, &key, has_room ? HASH_ENTER_NULL : HASH_FIND, &existed);
	if (entry == NULL)
		return overflow;
	if (!existed)
		memset(&entry->counts, 0, sizeof(Counts));
	return &entry->counts;
}

void
highkey_count(Oid index, const highkey_decision *decision)
{
	LWLockAcquire(lock, LW_EXCLUSIVE);
	counts_of(index, decision->point == -1 ? HIGHKEY_STOCK : decision->decided_by)->splits++;
	if (decision->aimed_by[0] != '\0')
		counts_of(index, decision->aimed_by)->aims++;
	if (decision->faulted[0] != '\0')
	{
		Counts	   *counts = counts_of(index, decision->faulted);

		counts->faults++;
		strlcpy(counts->last_fault, decision->fault, sizeof(counts->last_fault));
	}
	LWLockRelease(lock);
}

/* The entries of this database, and last the overflow if it is in use. Returns how many. */
static int
copy_entries(Entry *copies)
{
	HASH_SEQ_STATUS scan;
	Entry	   *entry;
	int			count = 0;

	LWLockAcquire(lock, LW_SHARED);
	hash_seq_init(&scan, table);
	while ((entry = hash_seq_search(&scan)) != NULL)
	{
		if (entry->key.database == MyDatabaseId)
			copies[count++] = *entry;
	}
	if (overflow->splits + overflow->aims + overflow->faults > 0)
		copies[count++] = (Entry) {.counts = *overflow};
	LWLockRelease(lock);
	return count;
}

Datum
highkey_splits(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Entry	   *entries = palloc(sizeof(Entry) * (MOST_ENTRIES + 1));
	int			count = copy_entries(entries);

	InitMaterializedSRF(fcinfo, 0);
	for (const Entry *entry = entries; entry < entries + count; entry++)
	{
		const Counts *counts = &entry->counts;
		bool		is_overflow = !OidIsValid(entry->key.index);
		bool		nulls[] = {is_overflow, is_overflow, false, false, false, counts->faults == 0};
		Datum		values[] = {
			ObjectIdGetDatum(entry->key.index),
			CStringGetTextDatum(entry->key.policy),
			Int64GetDatum(counts->splits),
			Int64GetDatum(counts->aims),
			Int64GetDatum(counts->faults),
			CStringGetTextDatum(counts->last_fault),
		};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	pfree(entries);
	return (Datum) 0;
}

/* Forgets the counts of every database, since those of a dropped one would otherwise stay. */
Datum
highkey_reset(PG_FUNCTION_ARGS)
{
	HASH_SEQ_STATUS scan;
	Entry	   *entry;

	LWLockAcquire(lock, LW_EXCLUSIVE);
	hash_seq_init(&scan, table);
	while ((entry = hash_seq_search(&scan)) != NULL)
		hash_search(table, &entry->key, HASH_REMOVE, NULL);
	memset(overflow, 0, sizeof(Counts));
	LWLockRelease(lock);
	PG_RETURN_VOID();
}
