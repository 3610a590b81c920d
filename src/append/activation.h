/*
 * activation.h
 *		Waking a store: checking it before its first append, and letting workers serve it.
 */
#ifndef APPEND_ACTIVATION_H
#define APPEND_ACTIVATION_H

#include "log/stream.h"

extern void store_ask_activation(void);
extern bool store_activation_is_asked(void);
extern void store_prepare_to_append(Log *log);
extern void store_wake(void);
extern int64 store_next_id(const char *sequence);

/* For workers. */
extern bool store_activate(void);
extern bool store_is_active(void);
extern bool store_record_settled(void);

#endif
