/*
 * cloud_format.h
 *		Reading the JSON format of CloudEvents 1.0.
 */
#ifndef TRANSFER_CLOUD_FORMAT_H
#define TRANSFER_CLOUD_FORMAT_H

#include "utils/jsonb.h"
#include "utils/uuid.h"

#define KEPT_ATTRIBUTES_KEY "cloudevent"

typedef struct CloudEvent
{
	Jsonb *line; /* as view json_lines takes it */

	/* Unless a store has exported it.  The line has the first of the two ids that is not NULL. */
	text *source;
	text *id;
	pg_uuid_t *own_id;
	pg_uuid_t *derived_id;
} CloudEvent;

extern CloudEvent cloud_event_read(const JsonbValue *json, bool keeps_time);

#endif
