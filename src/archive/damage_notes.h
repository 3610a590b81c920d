/*
 * damage_notes.h
 *		Remembering which segments have been found damaged, so that health() can name them.
 */
#ifndef ARCHIVE_DAMAGE_NOTES_H
#define ARCHIVE_DAMAGE_NOTES_H

typedef struct SegmentId
{
	int lane;
	int64 last_position; /* 0 for no segment */
} SegmentId;

#define MAX_DAMAGE_NOTES 64

extern void damage_notes_install(void);
extern void damage_note(SegmentId segment);

/* Fills the array with this database's notes, and returns how many there are. */
extern int damage_notes_read(SegmentId notes[MAX_DAMAGE_NOTES]);

#endif
