/*
 * indexer.h
 *		Adding settled events to the indexes by type and by time.
 */
#ifndef WORKER_INDEXER_H
#define WORKER_INDEXER_H

extern bool indexes_extend(void);

#endif
