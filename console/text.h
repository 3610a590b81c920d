/*
 * Strings that grow. Running out of memory ends the program, which has nothing to lose.
 */
#ifndef CONSOLE_TEXT_H
#define CONSOLE_TEXT_H

#include <stddef.h>

/* Starts as {}. Its owner frees data, which is terminated once anything has been added. */
typedef struct Text
{
	char *data;
	size_t length;
	size_t capacity;
} Text;

extern void text_add_bytes(Text *text, const char *bytes, size_t count);
extern void text_add(Text *text, const char *string);
extern void text_add_json(Text *text, const char *string);

#endif
