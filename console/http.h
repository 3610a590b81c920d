/*
 * The web server.
 */
#ifndef CONSOLE_HTTP_H
#define CONSOLE_HTTP_H

constexpr int TOKEN_LENGTH = 32;

typedef struct Site
{
	int port; /* http_start replaces 0 with the port that it got */
	bool allow_changes;
	char token[TOKEN_LENGTH + 1];
} Site;

extern bool http_start(Site *site);
extern void http_stop();

#endif
