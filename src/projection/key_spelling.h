/*
 * key_spelling.h
 *		Finding a parked key by its value, however the caller writes it.
 */
#ifndef PROJECTION_KEY_SPELLING_H
#define PROJECTION_KEY_SPELLING_H

extern void key_spelling_install(void);

#endif
