/*
 * protect.h
 *		Declaring which fields of an event type are personal.
 */
#ifndef LIFECYCLE_PROTECT_H
#define LIFECYCLE_PROTECT_H

/* Afterwards values_in_log is complete. */
extern void protections_cover_earlier_events(void);

/* protection_checks.c.  Raises if the upcaster takes a protected value to a field that is not. */
extern void protections_require_after_upcast(text *type, int32 schema_version, Oid upcaster);

#endif
