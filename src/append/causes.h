/*
 * causes.h
 *		Saying, in the metadata of what a handler appends, which event it answers.
 */
#ifndef APPEND_CAUSES_H
#define APPEND_CAUSES_H

#include "utils/jsonb.h"

#include "log/event.h"

/* The event that a handler is working on, or NULL.  Whoever sets it puts the old value back. */
extern const Event *handled_event;

/* Both take an event whose metadata is NULL or a detoasted object, and leave a wrapped one alone. */
extern void event_add_causes(Event *event);
extern void event_set_metadata(Event *event, const char *key, const char *value);

#endif
