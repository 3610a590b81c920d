/*
 * marker.c
 *		The row that says where this store last ran, and how far its feed had settled.
 *
 * Only workers write it, so that appends share no row.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/fd.h"

#include "core/table.h"
#include "log/marker.h"

enum
{
	COLUMN_SYSTEM_IDENTIFIER,
	COLUMN_TIMELINE,
	COLUMN_BASE_BACKUP,
	COLUMN_SETTLED_POSITION,
	COLUMN_SINGLETON,
	COLUMN_COUNT
};

static TableSpec marker_table = {
	.name = "marker",
	.column_count = COLUMN_COUNT,
	.index_names = {"marker_singleton"},
};

/*
 * Tells apart the base backups that this data directory can have been started from; 0 for none.
 * Started without recovery settings, a backup keeps its timeline, and only its label gives it away.
 */
static int64
base_backup(void)
{
	static int64 label_hash;
	static bool is_known;
	unsigned char label[1024];
	FILE *file;

	if (is_known)
		return label_hash;
	file = AllocateFile(BACKUP_LABEL_OLD, PG_BINARY_R);
	if (file != NULL)
	{
		label_hash =
			(int64) hash_bytes_extended(label, (int) fread(label, 1, sizeof(label), file), 0);
		FreeFile(file);
	}
	else if (errno != ENOENT)
		ereport(ERROR, errcode_for_file_access(),
				errmsg("could not open file \"%s\": %m", BACKUP_LABEL_OLD));
	is_known = true;
	return label_hash;
}

/* The same, and tells apart the databases of one cluster, which can be copies of each other. */
static int64
origin(void)
{
	return base_backup() ^ MyDatabaseId;
}

/* A hash of all that the marker says of where the store runs.  It is never 0. */
int64
marker_place_now(void)
{
	uint64 place[] = {GetSystemIdentifier(), GetWALInsertionTimeLine(), (uint64) origin()};

	return (int64) hash_bytes_extended((const unsigned char *) place, sizeof(place), 0) | 1;
}

/* Each failover or recovery starts a timeline, even one whose history was then abandoned. */
static int64
restores_since(const Datum *row)
{
	int64 timelines = (int64) GetWALInsertionTimeLine() - DatumGetInt64(row[COLUMN_TIMELINE]);

	if ((uint64) DatumGetInt64(row[COLUMN_SYSTEM_IDENTIFIER]) != GetSystemIdentifier())
		return 1;
	if (timelines != 0)
		return Max(timelines, 1);
	return DatumGetInt64(row[COLUMN_BASE_BACKUP]) != origin();
}

static RowCopy
fetch_row(Snapshot snapshot)
{
	return store_table_fetch(&marker_table, 0, snapshot, ForwardScanDirection,
							 BOUND_EQUAL(0, BoolGetDatum(true)));
}

Marker
marker_read(Snapshot snapshot)
{
	RowCopy row = fetch_row(snapshot);
	int64 restores = row.exists && !RecoveryInProgress() ? restores_since(row.values) : 1;

	return (Marker){.exists = row.exists,
					.is_current = restores == 0,
					.restores = restores,
					.settled_position = DatumGetInt64(row.values[COLUMN_SETTLED_POSITION])};
}

/*
 * The counter must be ready: a current marker says that this copy has been checked.  Writers never
 * meet, since one task writes a marker that is not current, and another task one that is.
 */
void
marker_write(int64 settled_position)
{
	RowCopy row = fetch_row(LATEST_ROWS);
	int64 before = DatumGetInt64(row.values[COLUMN_SETTLED_POSITION]);
	Datum values[COLUMN_COUNT] = {
		[COLUMN_SYSTEM_IDENTIFIER] = Int64GetDatum((int64) GetSystemIdentifier()),
		[COLUMN_TIMELINE] = Int64GetDatum(GetWALInsertionTimeLine()),
		[COLUMN_BASE_BACKUP] = Int64GetDatum(origin()),
		[COLUMN_SETTLED_POSITION] = Int64GetDatum(Max(before, settled_position)),
		[COLUMN_SINGLETON] = BoolGetDatum(true),
	};

	store_table_save(&marker_table, &row.tid, values);
}
