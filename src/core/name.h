/*
 * name.h
 *		The name of the extension, which is also that of its schema and its library.
 */
#ifndef CORE_NAME_H
#define CORE_NAME_H

#define EXTENSION_NAME "event_store"

#endif
