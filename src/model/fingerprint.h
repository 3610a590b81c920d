/*
 * fingerprint.h
 *		Noticing that users' code is not what a stored result was made with.
 */
#ifndef MODEL_FINGERPRINT_H
#define MODEL_FINGERPRINT_H

#include "model/code.h"

/* Of all that a state depends on, besides its events: the reducer and its table. */
extern int64 state_fingerprint(const Code *code);

/* Is this what release 0.1.0 would have stored for the same reducer and table? */
extern bool is_older_state_fingerprint(const Code *code, int64 stored);

#endif
