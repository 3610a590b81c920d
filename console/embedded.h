/*
 * The pages and the SQL, which embed.sh compiles in. All of them are text.
 */
#ifndef CONSOLE_EMBEDDED_H
#define CONSOLE_EMBEDDED_H

typedef struct EmbeddedFile
{
	const char *path;
	const char *contents;
} EmbeddedFile;

/* Ends with a null path. */
extern const EmbeddedFile embedded_files[];

#endif
