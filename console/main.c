/*
 * event_store_console: serves pages that show a store, until it is interrupted.
 */
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include "database.h"
#include "http.h"

constexpr int DEFAULT_PORT = 8432;
constexpr int DEFAULT_TIMEOUT_SECONDS = 10;
constexpr int EXIT_USAGE = 2;

static const char usage[] =
	"Usage: event_store_console [--port N] [--allow-changes] [--timeout N] [conninfo]\n"
	"\n"
	"Shows an event store in a browser, at the address that it prints. It connects as psql does:\n"
	"conninfo is a database's name, a connection string or a URI, and PG* variables apply.\n"
	"\n"
	"  --port N         listen on this port of 127.0.0.1 (8432); 0 picks a free one\n"
	"  --allow-changes  offer to retry, skip, pause, resume, rebuild and cancel timers\n"
	"  --timeout N      cancel a statement after this many seconds (10)\n"
	"  --help           show this text\n";

[[noreturn]] static void
exit_with_usage()
{
	fputs(usage, stderr);
	exit(EXIT_USAGE);
}

static int
parse_number(const char *option, const char *text, int lowest, int highest)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (end == text || *end != '\0' || number < lowest || number > highest)
	{
		fprintf(stderr, "event_store_console: %s must be from %d to %d, not \"%s\"\n", option,
				lowest, highest, text);
		exit(EXIT_USAGE);
	}
	return (int) number;
}

static bool
make_token(char *token)
{
	unsigned char bytes[TOKEN_LENGTH / 2];

	if (getentropy(bytes, sizeof(bytes)) != 0)
	{
		perror("event_store_console: could not make a token");
		return false;
	}
	for (size_t i = 0; i < sizeof(bytes); i++)
		snprintf(token + 2 * i, 3, "%02x", bytes[i]);
	return true;
}

static bool
serve(Site *site)
{
	sigset_t endings;
	int received;

	/* The server's threads inherit the mask, which leaves these signals to us. */
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &endings, nullptr);
	signal(SIGPIPE, SIG_IGN);
	if (!http_start(site))
		return false;

	printf("http://127.0.0.1:%d/%s/\n", site->port, site->token);
	fflush(stdout);
	sigwait(&endings, &received);

	/* Stopping waits for actions and for a database that hangs. A second signal does not. */
	pthread_sigmask(SIG_UNBLOCK, &endings, nullptr);
	http_stop();
	return true;
}

int
main(int argc, char **argv)
{
	static const struct option options[] = {
		{"port", required_argument, nullptr, 'p'},
		{"allow-changes", no_argument, nullptr, 'c'},
		{"timeout", required_argument, nullptr, 't'},
		{"help", no_argument, nullptr, 'h'},
		{nullptr, 0, nullptr, 0},
	};
	Site site = {.port = DEFAULT_PORT};
	int timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
	int option;
	bool served;

	while ((option = getopt_long(argc, argv, "", options, nullptr)) != -1)
	{
		switch (option)
		{
			case 'p':
				site.port = parse_number("--port", optarg, 0, 65535);
				break;
			case 'c':
				site.allow_changes = true;
				break;
			case 't':
				timeout_seconds = parse_number("--timeout", optarg, 1, 3600);
				break;
			case 'h':
				fputs(usage, stdout);
				return EXIT_SUCCESS;
			default:
				exit_with_usage();
		}
	}
	if (argc - optind > 1)
		exit_with_usage();

	served = make_token(site.token) && database_open(argv[optind], timeout_seconds) && serve(&site);
	database_close();
	return served ? EXIT_SUCCESS : EXIT_FAILURE;
}
