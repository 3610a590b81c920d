/*
 * encoding.h
 *		Keeping a store the same when it is restored into a database with another encoding.
 */
#ifndef LOG_ENCODING_H
#define LOG_ENCODING_H

#include "log/event.h"

/* These return NULL if the target has no equivalent for some character. */
extern text *text_recoded(const text *value, int from, int to);
extern Event *event_recoded(const Event *event, int from, int to);

extern int home_encoding(void);
extern void home_encoding_record(void);

/* The bytes to hash, for a hash that is stored.  These return their argument in most stores. */
extern const text *text_at_home(const text *value);
extern const Event *event_at_home(const Event *event, int home);

#endif
