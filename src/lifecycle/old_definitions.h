/*
 * old_definitions.h
 *		Filling in what release 0.1.0 did not record of projections and upcasters.
 */
#ifndef LIFECYCLE_OLD_DEFINITIONS_H
#define LIFECYCLE_OLD_DEFINITIONS_H

extern void complete_old_definitions(void);
extern void complete_old_settings(void);

#endif
