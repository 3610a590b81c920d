/*
 * marker.h
 *		The row that says where this store last ran, and how far its feed had settled.
 */
#ifndef LOG_MARKER_H
#define LOG_MARKER_H

#include "utils/snapshot.h"

typedef struct Marker
{
	bool exists;	 /* false in a store that is new, or restored from a dump */
	bool is_current; /* written in this cluster, and not restored or promoted since */
	int64 restores;	 /* how many histories can have gone on from it and been lost */
	int64 settled_position;
} Marker;

extern Marker marker_read(Snapshot snapshot);
extern int64 marker_place_now(void);
extern void marker_write(int64 settled_position);

#endif
