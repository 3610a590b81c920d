/*
 * Runs statements on a small pool of connections, for any number of threads.
 *
 * Each statement has a transaction of its own, which carries all of our settings. So the console
 * holds no snapshot while it is idle, and works through a pooler in transaction mode.
 */
#include <libpq-fe.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "database.h"

constexpr int POOL_SIZE = 4;
constexpr int CANCEL_AGAIN_MS = 100;

/* These do not change once database_open has returned. */
static const char *target;
static Text password;
static int timeout;

/* A stack, so that a quiet console keeps to one connection. A null is one not yet made. */
static PGconn *idle[POOL_SIZE];
static int idle_count = POOL_SIZE;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t pool_has_idle = PTHREAD_COND_INITIALIZER;

/* The user's conninfo overrides what comes before it. */
static const char *const keywords[] = {
	"connect_timeout", "keepalives_idle", "keepalives_interval", "fallback_application_name",
	"password",		   "dbname",		  "client_encoding",	 nullptr};

#define CONNECTION_VALUES \
	{"5", "10", "2", "event_store_console", password.data, target, "UTF8", nullptr}

static PGconn *
new_connection()
{
	const char *const values[] = CONNECTION_VALUES;
	PGconn *connection = PQconnectdbParams(keywords, values, true);
	const char *encoding = PQparameterStatus(connection, "server_encoding");

	/* The server would refuse to send bytes that are not UTF-8. The browser just replaces them. */
	if (encoding != nullptr && strcmp(encoding, "SQL_ASCII") == 0)
		PQsetClientEncoding(connection, encoding);
	return connection;
}

static bool
server_is_down()
{
	const char *const values[] = CONNECTION_VALUES;
	PGPing ping = PQpingParams(keywords, values, true);

	return ping == PQPING_NO_RESPONSE || ping == PQPING_REJECT;
}

/* Returns false if waiting would not help: the conninfo is wrong, or the server refuses it. */
bool
database_open(const char *conninfo, int timeout_seconds)
{
	PGconn *connection;

	target = conninfo;
	timeout = timeout_seconds;
	connection = new_connection();
	if (PQconnectionNeedsPassword(connection) && isatty(STDIN_FILENO))
	{
		const char *typed = getpass("Password: ");

		text_add(&password, typed != nullptr ? typed : "");
		PQfinish(connection);
		connection = new_connection();
	}
	idle[POOL_SIZE - 1] = connection;
	if (PQstatus(connection) == CONNECTION_OK)
		return true;
	fprintf(stderr, "event_store_console: %s", PQerrorMessage(connection));
	return server_is_down();
}

void
database_close()
{
	for (int i = 0; i < idle_count; i++)
		PQfinish(idle[i]);
	free(password.data);
}

static PGconn *
take_connection()
{
	PGconn *connection;

	pthread_mutex_lock(&pool_lock);
	while (idle_count == 0)
		pthread_cond_wait(&pool_has_idle, &pool_lock);
	connection = idle[--idle_count];
	pthread_mutex_unlock(&pool_lock);
	return connection;
}

static void
give_back(PGconn *connection)
{
	pthread_mutex_lock(&pool_lock);
	idle[idle_count++] = connection;
	pthread_cond_signal(&pool_has_idle);
	pthread_mutex_unlock(&pool_lock);
}

/* A lost connection is made again only here, before the statement, so that none can run twice. */
static PGresult *
begin(PGconn **connection, bool may_write)
{
	char sql[256];

	snprintf(sql, sizeof(sql),
			 "BEGIN ISOLATION LEVEL READ COMMITTED%s; SET LOCAL statement_timeout = '%ds'; "
			 "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off",
			 may_write ? "" : " READ ONLY", timeout);
	if (PQstatus(*connection) == CONNECTION_OK)
	{
		PGresult *result = PQexec(*connection, sql);

		if (PQstatus(*connection) == CONNECTION_OK)
			return result;
		PQclear(result);
	}
	PQfinish(*connection);
	*connection = new_connection();
	return PQstatus(*connection) == CONNECTION_OK ? PQexec(*connection, sql) : nullptr;
}

static Outcome
describe_failure(const PGconn *connection, const PGresult *result, Text *json)
{
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

	text_add(json, "{\"message\":");
	text_add_json(json, message != nullptr ? message : PQerrorMessage(connection));
	text_add(json, ",\"sqlstate\":");
	text_add_json(json, PQresultErrorField(result, PG_DIAG_SQLSTATE));
	text_add(json, ",\"detail\":");
	text_add_json(json, PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL));
	text_add(json, ",\"hint\":");
	text_add_json(json, PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
	text_add(json, "}");
	return PQstatus(connection) == CONNECTION_OK ? OUTCOME_FAILED : OUTCOME_UNREACHABLE;
}

/* If this fails, the timeout still ends the statement. */
static void
cancel_statement(PGconn *connection)
{
	PGcancel *cancel = PQgetCancel(connection);
	char error[256];

	if (cancel != nullptr)
		PQcancel(cancel, error, sizeof(error));
	PQfreeCancel(cancel);
}

/*
 * Cancels the statement once the client has hung up, or a few slow ones would take up the whole pool.
 * The server ignores a cancel that overtakes its statement, so that is repeated. A negative socket
 * is not watched.
 */
static void
wait_for_result(PGconn *connection, int client)
{
	struct pollfd sockets[] = {
		{.fd = PQsocket(connection), .events = POLLIN},
		{.fd = client, .events = POLLRDHUP},
	};

	while (PQconsumeInput(connection) && PQisBusy(connection))
	{
		if (poll(sockets, 2, -1) > 0 && sockets[1].revents != 0)
		{
			cancel_statement(connection);
			poll(sockets, 1, CANCEL_AGAIN_MS);
		}
	}
}

static PGresult *
execute(PGconn *connection, const Statement *statement, int client)
{
	PGresult *last = nullptr;
	PGresult *next;

	if (!PQsendQueryParams(connection, statement->sql.data, statement->parameter_count, nullptr,
						   statement->values, nullptr, nullptr, 0))
		return nullptr;
	wait_for_result(connection, client);
	while (PQstatus(connection) == CONNECTION_OK && (next = PQgetResult(connection)) != nullptr)
	{
		PQclear(last);
		last = next;
	}
	return last;
}

static Outcome
run_and_commit(PGconn *connection, const Statement *statement, int client, Text *json)
{
	PGresult *rows = execute(connection, statement, client);
	PGresult *commit = nullptr;
	Outcome outcome = OUTCOME_DONE;

	if (PQresultStatus(rows) == PGRES_TUPLES_OK)
		commit = PQexec(connection, "COMMIT");
	if (PQresultStatus(commit) == PGRES_COMMAND_OK)
		text_add(json, PQgetvalue(rows, 0, 0));
	else
		outcome = describe_failure(connection, commit != nullptr ? commit : rows, json);
	PQclear(commit);
	PQclear(rows);
	return outcome;
}

/*
 * Adds the statement's rows to json once they are committed, or else an object with the error.
 * A read is cancelled if the socket "client" closes. A change was confirmed, and runs to its end.
 */
Outcome
database_run(const Statement *statement, bool may_write, int client, Text *json)
{
	PGconn *connection = take_connection();
	PGresult *begun = begin(&connection, may_write);
	Outcome outcome;

	if (PQresultStatus(begun) == PGRES_COMMAND_OK)
		outcome = run_and_commit(connection, statement, may_write ? -1 : client, json);
	else
		outcome = describe_failure(connection, begun, json);
	PQclear(begun);

	/* A failure in libpq leaves the transaction open, and the next request would commit it. */
	if (PQstatus(connection) == CONNECTION_OK && PQtransactionStatus(connection) != PQTRANS_IDLE)
		PQclear(PQexec(connection, "ROLLBACK"));
	give_back(connection);
	return outcome;
}
