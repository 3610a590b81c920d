/*
 * update.h
 *		The time between installing a new library and updating the extension.
 */
#ifndef ADMIN_UPDATE_H
#define ADMIN_UPDATE_H

extern void update_guard_install(void);

#endif
