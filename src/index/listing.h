/*
 * listing.h
 *		The lists that workers build, and what each event puts into them.
 */
#ifndef INDEX_LISTING_H
#define INDEX_LISTING_H

#include "index/field_index.h"
#include "index/list_change.h"

/* A change to one list, and how it gets its entries from events. */
typedef struct Listing
{
	ListChange *change;
	void (*add_entries)(const struct Listing *listing, Event *event);
	const FieldIndex *index; /* or NULL for one of the store's own lists */
} Listing;

/* Takes lists_lock.  Adding covers the lists that are in use, and removing all that exist. */
extern List *listings_start(ChangeKind kind);

/* The event is as it is stored.  This allocates in the current memory context. */
extern void listings_add_event(List *listings, const Event *event);
extern void listings_redact_event(List *listings, const Event *before, const Event *after);
extern void listings_finish(List *listings);

#endif
