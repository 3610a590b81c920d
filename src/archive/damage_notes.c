/*
 * damage_notes.c
 *		Remembering which segments have been found damaged, so that health() can name them.
 *
 * Whoever finds damage is about to roll back, and may be on a standby, so the notes are in shared
 * memory.  They are only hints: the oldest gives way to a new one, and a reader checks each again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/spin.h"

#include "archive/damage_notes.h"
#include "core/shared.h"

typedef struct DamageNotes
{
	slock_t mutex;
	int next;
	Oid databases[MAX_DAMAGE_NOTES];
	SegmentId segments[MAX_DAMAGE_NOTES];
} DamageNotes;

static DamageNotes *shared;

static void
notes_init(void *notes)
{
	SpinLockInit(&((DamageNotes *) notes)->mutex);
}

void
damage_notes_install(void)
{
	shared_area_register((SharedArea){"event_store damage", (void **) &shared, sizeof(DamageNotes),
									  .init = notes_init});
}

void
damage_note(SegmentId segment)
{
	bool is_known = false;

	SpinLockAcquire(&shared->mutex);
	for (int i = 0; i < MAX_DAMAGE_NOTES; i++)
		is_known |= shared->databases[i] == MyDatabaseId &&
					shared->segments[i].lane == segment.lane &&
					shared->segments[i].last_position == segment.last_position;
	if (!is_known)
	{
		shared->databases[shared->next] = MyDatabaseId;
		shared->segments[shared->next] = segment;
		shared->next = (shared->next + 1) % MAX_DAMAGE_NOTES;
	}
	SpinLockRelease(&shared->mutex);
}

int
damage_notes_read(SegmentId notes[MAX_DAMAGE_NOTES])
{
	int count = 0;

	SpinLockAcquire(&shared->mutex);
	for (int i = 0; i < MAX_DAMAGE_NOTES; i++)
		if (shared->databases[i] == MyDatabaseId)
			notes[count++] = shared->segments[i];
	SpinLockRelease(&shared->mutex);
	return count;
}
