/*
 * The web server, with a thread for each connection. Every path starts with the token:
 *
 *	GET  /TOKEN/FILE            a file of web/
 *	GET  /TOKEN/settings        whether changes are allowed
 *	GET  /TOKEN/queries/NAME    the rows of queries/NAME.sql, in a read-only transaction
 *	GET  /TOKEN/actions/NAME    the text of actions/NAME.sql, to confirm
 *	POST /TOKEN/actions/NAME    runs it
 *
 * The query string gives the parameters, and one that it leaves out is null. Other users of this
 * machine are kept out by the token, and other sites in the user's browser by Host and Origin too.
 * There is no cookie, since a browser would send it to every port of the host.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "database.h"
#include "embedded.h"
#include "http.h"

constexpr int MAX_CONNECTIONS = 128;
constexpr size_t MAX_REQUEST_BYTES = 128 * 1024;
constexpr int IDLE_SECONDS = 60;

#define JSON "application/json"
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define countof(array) (sizeof(array) / sizeof((array)[0]))

typedef struct MHD_Connection Request;

typedef struct Reply
{
	unsigned int status;
	const char *type;
	Text body;
} Reply;

static const char *const fixed_headers[][2] = {
	{"Content-Security-Policy",
	 "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
	 "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
	 "require-trusted-types-for 'script'; trusted-types 'none'"},
	{"Cache-Control", "no-store"},
	{"Cross-Origin-Opener-Policy", "same-origin"},
	{"Cross-Origin-Resource-Policy", "same-origin"},
	{"Referrer-Policy", "same-origin"},
	{"X-Content-Type-Options", "nosniff"},
};

static const char *const file_types[][2] = {
	{".html", "text/html; charset=utf-8"},
	{".css", "text/css; charset=utf-8"},
	{".js", "text/javascript; charset=utf-8"},
	{".svg", "image/svg+xml"},
};

static struct MHD_Daemon *server;

/* What follows a prefix, or null if the string does not start with it. */
static const char *
after(const char *prefix, const char *string)
{
	return strncmp(string, prefix, strlen(prefix)) == 0 ? string + strlen(prefix) : nullptr;
}

static Reply
reply_with(unsigned int status, const char *type, const char *body)
{
	Reply reply = {.status = status, .type = type};

	text_add(&reply.body, body);
	return reply;
}

static Reply
refuse(unsigned int status, const char *reason)
{
	return reply_with(status, PLAIN_TEXT, reason);
}

/* DNS rebinding shows in the name. Any port will do, so that a tunnel may end on another. */
static bool
is_loopback_host(const char *host)
{
	static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};

	for (size_t i = 0; host != nullptr && i < countof(names); i++)
	{
		const char *port = after(names[i], host);

		if (port != nullptr &&
			(port[0] == '\0' ||
			 (port[0] == ':' && port[1 + strspn(port + 1, "0123456789")] == '\0')))
			return true;
	}
	return false;
}

static bool
is_from_our_pages(Request *request)
{
	const char *host = MHD_lookup_connection_value(request, MHD_HEADER_KIND, "Host");
	const char *origin = MHD_lookup_connection_value(request, MHD_HEADER_KIND, "Origin");

	if (!is_loopback_host(host))
		return false;
	if (origin == nullptr)
		return true;
	origin = after("http://", origin);
	return origin != nullptr && strcmp(origin, host) == 0;
}

/* The path below the token, or null. It takes the same time however much of a guess is right. */
static const char *
path_below_token(const Site *site, const char *url)
{
	unsigned char difference = 0;

	if (strlen(url) < TOKEN_LENGTH + 2 || url[0] != '/' || url[TOKEN_LENGTH + 1] != '/')
		return nullptr;
	for (int i = 0; i < TOKEN_LENGTH; i++)
		difference |= url[i + 1] ^ site->token[i];
	return difference == 0 ? url + TOKEN_LENGTH + 2 : nullptr;
}

static const char *
find_file(const char *prefix, const char *name, const char *suffix)
{
	for (const EmbeddedFile *file = embedded_files; file->path != nullptr; file++)
	{
		const char *rest = after(prefix, file->path);

		rest = rest != nullptr ? after(name, rest) : nullptr;
		if (rest != nullptr && strcmp(rest, suffix) == 0)
			return file->contents;
	}
	return nullptr;
}

static Reply
serve_page(const char *name)
{
	const char *contents = find_file("web/", name, "");
	const char *extension = strrchr(name, '.');

	for (size_t i = 0; contents != nullptr && extension != nullptr && i < countof(file_types); i++)
	{
		if (strcmp(extension, file_types[i][0]) == 0)
			return reply_with(MHD_HTTP_OK, file_types[i][1], contents);
	}
	return refuse(MHD_HTTP_NOT_FOUND, "There is no such page.\n");
}

/* Returns false for a value with a zero byte, which libpq would cut short into another name. */
static bool
bind_parameters(Request *request, Statement *statement)
{
	for (int i = 0; i < statement->parameter_count; i++)
	{
		const char *name = statement->names[i];
		size_t length = 0;

		MHD_lookup_connection_value_n(request, MHD_GET_ARGUMENT_KIND, name, strlen(name),
									  &statement->values[i], &length);
		if (statement->values[i] != nullptr && strlen(statement->values[i]) != length)
			return false;
	}
	return true;
}

static Reply
run_sql(Request *request, const char *source, bool may_write)
{
	static const unsigned int statuses[] = {
		[OUTCOME_DONE] = MHD_HTTP_OK,
		[OUTCOME_FAILED] = MHD_HTTP_BAD_REQUEST,
		[OUTCOME_UNREACHABLE] = MHD_HTTP_SERVICE_UNAVAILABLE,
	};
	Reply reply = {.type = JSON};
	int client = MHD_get_connection_info(request, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	Statement statement;

	statement_parse(&statement, source);
	if (bind_parameters(request, &statement))
		reply.status = statuses[database_run(&statement, may_write, client, &reply.body)];
	else
		reply = refuse(MHD_HTTP_BAD_REQUEST, "A parameter holds a zero byte.\n");
	statement_free(&statement);
	return reply;
}

static Reply
route(const Site *site, Request *request, const char *method, const char *url)
{
	const char *path = path_below_token(site, url);
	const char *action;
	const char *sql;

	if (!is_from_our_pages(request))
		return refuse(MHD_HTTP_FORBIDDEN, "The console answers only its own pages, on loopback.\n");
	if (path == nullptr)
		return refuse(
			MHD_HTTP_FORBIDDEN,
			"Open the address that event_store_console printed. Each run has a new one.\n");

	action = after("actions/", path) != nullptr ? find_file("", path, ".sql") : nullptr;
	if (action != nullptr && !site->allow_changes)
		return refuse(MHD_HTTP_FORBIDDEN, "The console was started without --allow-changes.\n");
	if (action != nullptr && strcmp(method, "POST") == 0)
		return run_sql(request, action, true);
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return refuse(MHD_HTTP_METHOD_NOT_ALLOWED, "That method is not allowed here.\n");
	if (action != nullptr)
		return reply_with(MHD_HTTP_OK, PLAIN_TEXT, action);

	sql = after("queries/", path) != nullptr ? find_file("", path, ".sql") : nullptr;
	if (sql != nullptr)
		return run_sql(request, sql, false);
	if (strcmp(path, "settings") == 0)
		return reply_with(MHD_HTTP_OK, JSON,
						  site->allow_changes ? "{\"changes\":true}" : "{\"changes\":false}");
	return serve_page(path[0] == '\0' ? "index.html" : path);
}

static enum MHD_Result
send_reply(Request *request, Reply reply)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(reply.body.length, reply.body.data, MHD_RESPMEM_MUST_FREE);
	enum MHD_Result result;

	if (response == nullptr)
	{
		free(reply.body.data);
		return MHD_NO;
	}
	result = MHD_add_response_header(response, "Content-Type", reply.type);
	for (size_t i = 0; result == MHD_YES && i < countof(fixed_headers); i++)
		result = MHD_add_response_header(response, fixed_headers[i][0], fixed_headers[i][1]);
	if (result == MHD_YES)
		result = MHD_queue_response(request, reply.status, response);
	MHD_destroy_response(response);
	return result;
}

/* Called for the headers, for each part of a body, which we have no use for, and at the end. */
static enum MHD_Result
handle_request(void *site, Request *request, const char *url, const char *method,
			   [[maybe_unused]] const char *version, [[maybe_unused]] const char *body,
			   size_t *body_length, void **has_begun)
{
	if (*has_begun == nullptr || *body_length > 0)
	{
		*has_begun = request;
		*body_length = 0;
		return MHD_YES;
	}
	return send_reply(request, route(site, request, method, url));
}

/* Returns the socket, or -1 with errno set. */
static int
listen_on_loopback(int *port)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t length = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	int on = 1;

	if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
		bind(listener, (struct sockaddr *) &address, length) != 0 ||
		listen(listener, MAX_CONNECTIONS) != 0 ||
		getsockname(listener, (struct sockaddr *) &address, &length) != 0)
		return -1;
	*port = ntohs(address.sin_port);
	return listener;
}

/* The site must last until http_stop. */
bool
http_start(Site *site)
{
	int listener = listen_on_loopback(&site->port);

	if (listener < 0)
	{
		fprintf(stderr,
				"event_store_console: could not listen on port %d: %s\n"
				"Choose another with --port; 0 picks a free one.\n",
				site->port, strerror(errno));
		return false;
	}
	server = MHD_start_daemon(
		MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, nullptr,
		nullptr, handle_request, site, MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
		MAX_REQUEST_BYTES, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
	if (server == nullptr)
		fputs("event_store_console: could not start the web server\n", stderr);
	return server != nullptr;
}

/* Cancels the queries that are under way, and waits for the actions. */
void
http_stop()
{
	MHD_stop_daemon(server);
}
