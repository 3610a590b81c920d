/*
 * census.c
 *		Checking each stream's events against its row and its lists of archived positions.
 *
 * The log is read once, in order of position, with a few words of memory for each stream.
 * A census that starts within the log takes each stream up where it first meets it, and looks at no
 * other, so that it costs no more than the events that it reads.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "archive/runs.h"
#include "audit/census.h"
#include "audit/findings.h"
#include "audit/unsealed.h"
#include "log/names.h"

typedef struct Tally
{
	int64 key;
	uint64 name_hash;
	int64 version;			/* the last one met */
	int64 archived_version; /* by its runs */
	uint64 unmatched;		/* the sum of the places in its runs, less those met */
	int64 first_version;	/* that truncation has left, by its runs */
	int64 cut_by_hand;		/* the last version that truncate_stream has removed */
	bool is_deleted;
	char status; /* for simplehash */
} Tally;

static inline uint32
hash_of_key(int64 key)
{
	return murmurhash32((uint32) key ^ (uint32) (key >> 32));
}

#define SH_PREFIX tallies
#define SH_ELEMENT_TYPE Tally
#define SH_KEY_TYPE int64
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_of_key(key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct Census
{
	tallies_hash *tallies;
	Snapshot snapshot;
	Unsealed *unsealed;
	Log log;
	Run run;
	int64 after;
	int64 through;
};

static inline uint64
hash_of_place(int64 version, int64 position)
{
	return hash_bytes_extended((const unsigned char *) &position, sizeof(position), version);
}

static void
for_each_stream(Census *census, void (*visit)(Census *, const Stream *))
{
	TableScan scan = table_scan_open_with(&census->log.streams, 0, census->snapshot,
										  ForwardScanDirection, 0, NULL);

	while (table_scan_next(&scan))
	{
		Stream stream = stream_from_row(scan.row);

		visit(census, &stream);
	}
	table_scan_close(&scan);
}

/* NULL if the key has a tally already. */
static Tally *
new_tally(Census *census, int64 key, const text *name, bool is_deleted)
{
	bool found;
	Tally *tally = tallies_insert(census->tallies, key, &found);

	if (found)
		return NULL;
	*tally = (Tally){key, name_key(name), .first_version = 1, .is_deleted = is_deleted,
					 .status = tally->status};
	return tally;
}

static void
enter_stream(Census *census, const Stream *stream)
{
	if (new_tally(census, stream->key, stream->name, stream->status == STREAM_DELETED) == NULL)
		report_problem(stream->key, stream->name, "the stream has the key of another");
}

static void
enter_runs(Census *census)
{
	TableScan scan = table_scan_open_with(log_runs(&census->log), 0, census->snapshot,
										  ForwardScanDirection, 0, NULL);
	Run *run = &census->run;

	while (table_scan_next(&scan))
	{
		Tally *tally;

		run_from_row(run, scan.row);
		tally = tallies_lookup(census->tallies, run->stream_key);
		if (tally == NULL)
			continue; /* shows in the archive's counts, or as events without a stream */
		if (tally->archived_version == 0)
			tally->first_version = run->first_version;
		tally->archived_version = run->first_version + run->count - 1;
		for (int i = 0; i < run->count; i++)
			tally->unmatched += hash_of_place(run->first_version + i, run->positions[i]);
	}
	table_scan_close(&scan);
}

Census *
census_start(int64 after, Snapshot snapshot)
{
	Census *census = palloc(sizeof(Census));

	census->tallies = tallies_create(CurrentMemoryContext, 256, NULL);
	census->snapshot = snapshot;
	census->unsealed = unsealed_read(snapshot);
	log_open(&census->log, AccessShareLock);
	census->after = after;
	if (after == 0)
	{
		for_each_stream(census, enter_stream);
		enter_runs(census);
	}
	return census;
}

static void
report_version(const Entry *entry, int64 previous)
{
	if (entry->version <= previous)
		report_problem(entry->position, entry->stream, "version %lld comes after version %lld",
					   (long long) entry->version, (long long) previous);
	else if (entry->version == previous + 2)
		report_problem(entry->position, entry->stream, "version %lld is missing",
					   (long long) previous + 1);
	else
		report_problem(entry->position, entry->stream, "versions %lld to %lld are missing",
					   (long long) previous + 1, (long long) entry->version - 1);
}

static void
report_deletion(const Stream *stream)
{
	report_problem(stream->key, stream->name, "the stream was deleted at version %lld",
				   (long long) stream->version);
}

/* NULL if the stream has no row. */
static Tally *
take_up_stream(Census *census, const Entry *entry)
{
	Stream stream = stream_find(&census->log, unconstify(text *, entry->stream), census->snapshot);
	Tally *tally;

	if (!stream.exists || stream.key != entry->stream_key)
		return NULL;
	tally = new_tally(census, stream.key, stream.name, stream.status == STREAM_DELETED);
	tally->first_version = stream_first_version(&census->log, &stream, census->snapshot);
	if (stream.key <= census->after)
		tally->version = entry->version - 1;
	if (tally->is_deleted)
		report_deletion(&stream);
	return tally;
}

static bool
should_be_gone(const Tally *tally, int64 version)
{
	return tally->is_deleted || version < tally->first_version;
}

/* An unsealed event leaves no entry when it is removed. */
static bool
may_be_traceless(const Census *census, const Tally *tally, const text *stream, int64 version)
{
	return should_be_gone(tally, version) && unsealed_has_category_of(census->unsealed, stream);
}

static void
report_cut(Tally *tally, int64 position, const text *stream)
{
	if (tally->cut_by_hand > 0 && !tally->is_deleted)
		report_problem(position, stream, "the stream was truncated before version %lld",
					   (long long) tally->cut_by_hand + 1);
}

static void
check_presence(Census *census, Tally *tally, const Entry *entry)
{
	if (entry->is_removed && !should_be_gone(tally, entry->version))
		report_problem(entry->position, entry->stream,
					   "the event was removed, but its stream is not deleted");
	else if (!entry->is_removed && should_be_gone(tally, entry->version))
		report_problem(entry->position, entry->stream, "the event belongs to a %s stream",
					   tally->is_deleted ? "deleted" : "truncated");
	if (entry->is_redacted)
		report_problem(entry->position, entry->stream, "the event was redacted");

	/* A census of part of the log does not come back to the stream at the end. */
	if (entry->is_removed && !entry->is_by_policy)
		tally->cut_by_hand = entry->version;
	if (census->after > 0 && entry->version == tally->first_version - 1)
		report_cut(tally, entry->stream_key, entry->stream);
}

void
census_add(Census *census, const Entry *entry)
{
	Tally *tally = tallies_lookup(census->tallies, entry->stream_key);

	if (tally == NULL && census->after > 0)
		tally = take_up_stream(census, entry);
	if (unlikely(tally == NULL))
	{
		report_problem(entry->position, entry->stream, "the stream has events but no row");
		tally = new_tally(census, entry->stream_key, entry->stream, entry->is_removed);
	}
	if (tally->name_hash != name_key(entry->stream))
		report_problem(entry->position, entry->stream, "the event is filed under another stream");
	check_presence(census, tally, entry);
	if (entry->version <= tally->version ||
		(entry->version - 1 > tally->version &&
		 !may_be_traceless(census, tally, entry->stream, entry->version - 1)))
		report_version(entry, tally->version);
	tally->version = Max(tally->version, entry->version);
	if (entry->version <= tally->archived_version && entry->version >= tally->first_version)
		tally->unmatched -= hash_of_place(entry->version, entry->position);
}

/* A stream's key is the position of its first event, but no digest vouches for that. */
static void
close_stream(Census *census, const Stream *stream)
{
	Tally *tally = tallies_lookup(census->tallies, stream->key);
	bool is_whole = census->through >= MAX_POSITION;

	if (stream->key > census->through && tally->version == 0)
		return;
	if (stream->status == STREAM_DELETED)
		report_deletion(stream);
	report_cut(tally, stream->key, stream->name);
	if (may_be_traceless(census, tally, stream->name, tally->version + 1))
		return;
	if (tally->version == 0)
		report_problem(stream->key, stream->name, "all of the stream's events are missing");
	else if (is_whole && tally->version < tally->first_version - 1)
		report_problem(stream->key, stream->name, "the truncated events end at version %lld",
					   (long long) tally->version);
	else if (is_whole && stream->status == STREAM_DELETED && tally->version != stream->version)
		report_problem(stream->key, stream->name, "the deleted events end at version %lld",
					   (long long) tally->version);
	else if (tally->unmatched != 0 && (is_whole || tally->version >= tally->archived_version))
		report_problem(stream->key, stream->name,
					   "the stream's archived events are not those that it lists");
}

void
census_finish(Census *census, int64 through)
{
	census->through = through;
	if (census->after == 0)
		for_each_stream(census, close_stream);
	log_close(&census->log);
	tallies_destroy(census->tallies);
}
