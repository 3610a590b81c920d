/*
 * Strings that grow.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

void
text_add_bytes(Text *text, const char *bytes, size_t count)
{
	if (text->data == nullptr || text->length + count >= text->capacity)
	{
		char *larger;

		text->capacity = 2 * text->length + count + 64;
		larger = realloc(text->data, text->capacity);
		if (larger == nullptr)
		{
			fputs("event_store_console: out of memory\n", stderr);
			_Exit(EXIT_FAILURE);
		}
		text->data = larger;
	}
	memcpy(text->data + text->length, bytes, count);
	text->length += count;
	text->data[text->length] = '\0';
}

void
text_add(Text *text, const char *string)
{
	text_add_bytes(text, string, strlen(string));
}

/* Adds a string as a JSON value, or null for a null pointer. */
void
text_add_json(Text *text, const char *string)
{
	if (string == nullptr)
	{
		text_add(text, "null");
		return;
	}
	text_add(text, "\"");
	for (const char *next = string; *next != '\0'; next++)
	{
		unsigned char byte = (unsigned char) *next;
		char escape[8];

		if (byte < ' ' || byte == '"' || byte == '\\')
		{
			snprintf(escape, sizeof(escape), "\\u%04x", byte);
			text_add(text, escape);
		}
		else
			text_add_bytes(text, next, 1);
	}
	text_add(text, "\"");
}
