/*
 * unsealed.h
 *		The events that a retention policy keeps out of seals.
 */
#ifndef AUDIT_UNSEALED_H
#define AUDIT_UNSEALED_H

#include "utils/snapshot.h"

typedef struct Unsealed Unsealed;

/* NULL, which the next two accept, if there are none. */
extern Unsealed *unsealed_read(Snapshot snapshot);
extern bool unsealed_has_event(const Unsealed *unsealed, const text *stream, int64 position);
extern bool unsealed_has_category_of(const Unsealed *unsealed, const text *stream);

/* For the events that are appended once this transaction has committed. */
extern void category_set_sealed(text *category, bool sealed);

#endif
