/*
 * message_db.h
 *		Message DB 1.3's interface over the store.
 *
 * Its clients recognize errors by their text, so those here are worded as it words them.  It numbers
 * a stream's messages from 0: a message's position is its event's version less one.
 */
#ifndef MESSAGE_DB_MESSAGE_DB_H
#define MESSAGE_DB_MESSAGE_DB_H

#include "nodes/execnodes.h"

#include "read/cursor.h"

#define MESSAGE_FIELD_COUNT 8

/* What a read asks for. */
typedef struct Selection
{
	EventFilter filter;
	text *category; /* unless the filter has a stream */
	int64 batch_size;
	text *correlation; /* or NULL */
	int64 group_member;
	int64 group_size; /* 0 outside a consumer group */
	text *condition;  /* or NULL */
} Selection;

/* conventions.c */
extern void require_right_to(const char *function, const char *level);
extern const char *shown_text(const text *value);
extern bool name_is_category(const text *name);
extern int64 group_member_for(const text *stream, int64 group_size);

/* condition.c */
extern void require_conditions_activated(void);
extern int64 return_where_condition(ReturnSetInfo *result, const Selection *selection,
									Snapshot snapshot);

#endif
