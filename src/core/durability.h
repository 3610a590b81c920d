/*
 * durability.h
 *		Knowing that a commit will outlast a crash, and a failover to a synchronous standby.
 */
#ifndef CORE_DURABILITY_H
#define CORE_DURABILITY_H

#include "access/xlogdefs.h"
#include "datatype/timestamp.h"

extern bool wal_is_durable(XLogRecPtr lsn);
extern bool wal_wait_until_durable(XLogRecPtr lsn, TimestampTz deadline);
extern void commit_as_a_writer(void);

#endif
