/*
 * ids.h
 *		Ids for events whose source has ids of its own.
 */
#ifndef TRANSFER_IDS_H
#define TRANSFER_IDS_H

#include "utils/uuid.h"

extern pg_uuid_t *uuid_or_null(const text *id);
extern pg_uuid_t *derived_id(const text *source, const text *id);

#endif
