-- Makes this database a router for several event stores. Run it as a superuser, with psql.
-- It can be run again. docs/sharding.md is the manual.
\set ON_ERROR_STOP on
BEGIN;
SET LOCAL client_min_messages = warning;

CREATE EXTENSION IF NOT EXISTS plproxy;
CREATE EXTENSION IF NOT EXISTS postgres_fdw;
CREATE SCHEMA IF NOT EXISTS event_router;
SET LOCAL search_path = pg_catalog, pg_temp;

DO $$
BEGIN
	CREATE TYPE event_router.event AS (
		position bigint, stream text, version bigint, type text, data jsonb, metadata jsonb, id uuid,
		recorded_at timestamptz, schema_version int, tags text[]
	);
EXCEPTION WHEN duplicate_object THEN
	NULL;
END $$;

-- Where streams live

CREATE OR REPLACE FUNCTION event_router.shard_count() RETURNS int LANGUAGE sql STABLE
	RETURN (SELECT count(*) FROM pg_foreign_server s, pg_options_to_table(s.srvoptions) o
		WHERE s.srvname = 'event_shards' AND o.option_name ~ '^p[0-9]+$');

-- Unlike hashtext, this is the same on every platform, and a client can compute it.
CREATE OR REPLACE FUNCTION event_router.stream_hash(stream text) RETURNS int LANGUAGE sql STABLE
	RETURN get_byte(sha256(convert_to(stream, 'UTF8')), 0);

CREATE OR REPLACE FUNCTION event_router.shard_of(stream text) RETURNS int LANGUAGE sql STABLE
	RETURN event_router.stream_hash(stream) % event_router.shard_count();
COMMENT ON FUNCTION event_router.shard_of IS 'the number of the shard that has a stream';

-- PL/Proxy would take a number that is out of range for another shard's.
CREATE OR REPLACE FUNCTION event_router.checked_shard(shard int) RETURNS int
	LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF (shard BETWEEN 0 AND event_router.shard_count() - 1) IS NOT TRUE THEN
		RAISE 'there is no shard %', shard USING ERRCODE = 'invalid_parameter_value',
			HINT = 'Shards are numbered from 0 to event_router.shard_count() - 1.';
	END IF;
	RETURN shard;
END $$;

-- Setting up

CREATE OR REPLACE FUNCTION event_router.replace_options(server text, options jsonb) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	EXECUTE format('ALTER SERVER %I OPTIONS (%s)', server, (
		SELECT string_agg(CASE WHEN wanted.key IS NULL THEN format('DROP %I', present.option_name)
			ELSE format('%s %I %L', CASE WHEN present.option_name IS NULL THEN 'ADD' ELSE 'SET' END,
				wanted.key, wanted.value) END, ', ' ORDER BY length(wanted.key), wanted.key)
		FROM jsonb_each_text(options) wanted
		FULL JOIN pg_options_to_table((SELECT srvoptions FROM pg_foreign_server WHERE srvname = server))
			present ON present.option_name = wanted.key));
END $$;

CREATE OR REPLACE FUNCTION event_router.connection_string(options jsonb) RETURNS text
	LANGUAGE sql IMMUTABLE
	RETURN (SELECT string_agg(format('%s=''%s''', key, regexp_replace(value, E'[\\\\'']', E'\\\\\\&', 'g')), ' ')
		FROM jsonb_each_text(options));

CREATE OR REPLACE FUNCTION event_router.set_shards(shards jsonb) RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
	wanted constant int := jsonb_array_length(shards);
	partitions jsonb := '{}';
	options jsonb;
BEGIN
	IF (wanted IN (1, 2, 4, 8, 16, 32, 64, 128, 256)) IS NOT TRUE THEN
		RAISE 'cannot route to % shards', wanted USING ERRCODE = 'invalid_parameter_value',
			HINT = 'Give a power of two, up to 256.';
	ELSIF event_router.shard_count() NOT IN (0, wanted) THEN
		RAISE 'cannot change the number of shards from % to %', event_router.shard_count(), wanted
			USING ERRCODE = 'object_not_in_prerequisite_state',
				DETAIL = 'Streams would be looked for on shards that do not have them.',
				HINT = 'Move whole shards to other servers instead.';
	END IF;

	FOR shard IN 0 .. wanted - 1 LOOP
		IF (jsonb_typeof(shards->shard) = 'object' AND shards->shard ?& '{host, dbname}') IS NOT TRUE THEN
			RAISE 'shard % lacks a host or a dbname', shard USING ERRCODE = 'invalid_parameter_value',
				HINT = 'Give each as an object of libpq options.';
		END IF;
		options := '{"connect_timeout": 3}' || (shards->shard);
		IF EXISTS (SELECT FROM pg_foreign_server, pg_options_to_table(srvoptions)
			WHERE srvname = 'event_shards' AND option_name <> 'p' || shard
				AND option_value = event_router.connection_string(options))
		THEN
			RAISE 'shard % is given the place of another shard', shard
				USING ERRCODE = 'object_not_in_prerequisite_state',
					HINT = 'Keep the shards in the order that they were first given in.';
		END IF;
		partitions := partitions || jsonb_build_object('p' || shard, event_router.connection_string(options));
		EXECUTE format('CREATE SERVER IF NOT EXISTS %I FOREIGN DATA WRAPPER postgres_fdw', 'event_shard_' || shard);
		PERFORM event_router.replace_options('event_shard_' || shard,
			options || '{"updatable": false, "truncatable": false, "async_capable": true, "fetch_size": 1000}');
	END LOOP;
	IF event_router.shard_count() = 0 THEN
		CREATE SERVER event_shards FOREIGN DATA WRAPPER plproxy OPTIONS (p0 'replaced below');
	END IF;
	PERFORM event_router.replace_options('event_shards', partitions);
END $$;
COMMENT ON FUNCTION event_router.set_shards IS 'says where each shard is; call it again when one moves';

CREATE OR REPLACE FUNCTION event_router.map_role(role regrole, shard_role text, password text = NULL)
	RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
	server text;
BEGIN
	FOR server IN SELECT srvname FROM pg_foreign_server WHERE srvname ~ '^event_shard(s|_[0-9]+)$' LOOP
		EXECUTE format('DROP USER MAPPING IF EXISTS FOR %s SERVER %I', role, server);
		EXECUTE format('CREATE USER MAPPING FOR %s SERVER %I OPTIONS (user %L%s)', role, server,
			shard_role, ', password ' || quote_literal(password));
	END LOOP;
	EXECUTE format('GRANT USAGE ON FOREIGN SERVER event_shards TO %s', role);
	EXECUTE format('GRANT USAGE ON SCHEMA event_router TO %s', role);
END $$;
COMMENT ON FUNCTION event_router.map_role IS 'lets a role use the router, as the given role on the shards';

CREATE OR REPLACE FUNCTION event_router.join_read_model(name text, schema text = 'public') RETURNS void
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
	parts text[];
	local_schema text;
BEGIN
	FOR shard IN 0 .. event_router.shard_count() - 1 LOOP
		local_schema := format('shard_%s_%s', shard, schema);
		EXECUTE format('CREATE SCHEMA IF NOT EXISTS %I', local_schema);
		EXECUTE format('IMPORT FOREIGN SCHEMA %I LIMIT TO (%I) FROM SERVER %I INTO %I',
			schema, name, 'event_shard_' || shard, local_schema);
		parts := parts || format('SELECT %s AS shard, * FROM %I.%I', shard, local_schema, name);
	END LOOP;
	EXECUTE format('CREATE SCHEMA IF NOT EXISTS %I', schema);
	EXECUTE format('CREATE VIEW %I.%I AS %s', schema, name, array_to_string(parts, ' UNION ALL '));
END $$;
COMMENT ON FUNCTION event_router.join_read_model IS 'creates a view of a table''s rows on all shards';

REVOKE ALL ON FUNCTION event_router.replace_options, event_router.set_shards, event_router.map_role,
	event_router.join_read_model FROM PUBLIC;

-- On the stream's shard. Each is the event_store function of the same name.

CREATE OR REPLACE FUNCTION event_router.append(
	stream text, type text, data jsonb = '{}', expected_version bigint = NULL, metadata jsonb = NULL,
	id uuid = NULL, schema_version int = NULL, tags text[] = NULL, must_exist bool = false)
	RETURNS bigint LANGUAGE plproxy AS $$
	CLUSTER 'event_shards'; RUN ON event_router.stream_hash(stream); TARGET event_store.append;
$$;

CREATE OR REPLACE FUNCTION event_router.append_batch(
	stream text, events jsonb, expected_version bigint = NULL, must_exist bool = false)
	RETURNS bigint LANGUAGE plproxy AS $$
	CLUSTER 'event_shards'; RUN ON event_router.stream_hash(stream); TARGET event_store.append_batch;
$$;

CREATE OR REPLACE FUNCTION event_router.stream_version(stream text) RETURNS bigint LANGUAGE plproxy AS $$
	CLUSTER 'event_shards'; RUN ON event_router.stream_hash(stream); TARGET event_store.stream_version;
$$;

CREATE OR REPLACE FUNCTION event_router.read_stream(
	stream text, from_version bigint = NULL, to_version bigint = NULL, max_count bigint = NULL,
	backward bool = false, types text[] = NULL, as_of timestamptz = NULL, raw bool = false)
	RETURNS SETOF event_router.event LANGUAGE plproxy AS $$
	CLUSTER 'event_shards'; RUN ON event_router.stream_hash(stream); TARGET event_store.read_stream;
$$;

CREATE OR REPLACE FUNCTION event_router.state(
	projection text, key text, at_version bigint = NULL, as_of timestamptz = NULL)
	RETURNS jsonb LANGUAGE plproxy AS $$
	CLUSTER 'event_shards'; RUN ON event_router.stream_hash(key); TARGET event_store.state;
$$;

-- On one shard, by its number

CREATE OR REPLACE FUNCTION event_router.read_all(
	shard int, after bigint = 0, max_count bigint = NULL, categories text[] = NULL,
	types text[] = NULL, wait interval = '0')
	RETURNS SETOF event_router.event LANGUAGE plproxy AS $$
	CLUSTER 'event_shards'; RUN ON event_router.checked_shard(shard);
	SELECT * FROM event_store.read_all($2, $3, $4, $5, NULL, false, $6);
$$;

CREATE OR REPLACE FUNCTION event_router.shard_health(shard int, patience interval,
	OUT severity text, OUT subject text, OUT problem text, OUT advice text, OUT finding text)
	RETURNS SETOF record LANGUAGE plproxy AS $$
	CLUSTER 'event_shards'; RUN ON event_router.checked_shard(shard);
	SELECT severity, subject, problem, advice, finding FROM event_store.health($2);
$$;

-- On every shard

CREATE OR REPLACE FUNCTION event_router.wait_for(name text, timeout interval = '30s')
	RETURNS SETOF void LANGUAGE plproxy AS $$
	CLUSTER 'event_shards'; RUN ON ALL; TARGET event_store.wait_for;
$$;

-- Beside 0.1.0's function, a call with one argument would be ambiguous.
DROP FUNCTION IF EXISTS event_router.forget(text);
CREATE OR REPLACE FUNCTION event_router.forget(
	subject text, tenant text = NULL, subject_path text = NULL, everywhere bool = false)
	RETURNS SETOF bigint LANGUAGE plproxy AS $$
	CLUSTER 'event_shards'; RUN ON ALL; TARGET event_store.forget;
$$;

CREATE OR REPLACE FUNCTION event_router.health(patience interval = '1 min')
	RETURNS TABLE (shard int, severity text, subject text, problem text, advice text, finding text)
	LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	FOR number IN 0 .. event_router.shard_count() - 1 LOOP
		BEGIN
			RETURN QUERY SELECT number, * FROM event_router.shard_health(number, patience);
		EXCEPTION WHEN OTHERS THEN
			RETURN QUERY VALUES (number, 'critical', 'shard', SQLERRM,
				'Bring it back, or give its new address to event_router.set_shards.', 'unreachable');
		END;
	END LOOP;
END $$;
COMMENT ON FUNCTION event_router.health IS 'the findings of every shard, and the shards that do not answer';

COMMIT;
