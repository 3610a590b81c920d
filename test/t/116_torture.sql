-- The workload of 116_torture.pl, and its model: a plain table, written in the same transactions as
-- the events, that holds what a read should return.
CREATE EXTENSION event_store_message_db;

CREATE TABLE model (stream text, version bigint, type text, data jsonb, tags text[], PRIMARY KEY (stream, version));
CREATE TABLE readings (stream text, version bigint, data jsonb); -- all that sensors have ever had
CREATE TABLE deleted_streams (stream text PRIMARY KEY);
CREATE TABLE broken_streams (stream text PRIMARY KEY);
CREATE TABLE promised_timers (stream text, name text PRIMARY KEY);
CREATE TABLE seals (position bigint, digest bytea);
CREATE TABLE messages (global_position bigserial PRIMARY KEY, stream_name text, position bigint, type text, data jsonb,
	metadata jsonb, id uuid DEFAULT gen_random_uuid(), time timestamp DEFAULT timezone('UTC', clock_timestamp()));

CREATE FUNCTION pick(count int) RETURNS int LANGUAGE sql RETURN floor(random() * count);
CREATE FUNCTION pick_from(choices text[]) RETURNS text LANGUAGE sql RETURN choices[1 + pick(cardinality(choices))];

-- The streams in use change as the rounds go by, since some get closed or deleted.
CREATE FUNCTION some_stream(category text = pick_from('{account, account, user, team}')) RETURNS text
	LANGUAGE sql RETURN category || '-' || current_setting('torture.round')::int / 2 + pick(12);

CREATE FUNCTION add_currency(data jsonb) RETURNS jsonb LANGUAGE sql IMMUTABLE RETURN data || '{"currency": "EUR"}';
SELECT register_event_type('account', 1, '$.amount >= 0'), register_event_type('account', 2, upcast => 'add_currency'),
	protect('user', '{name}'), set_archive_policy('team', '1 s'), set_retention('sensor', '2 s', 20),
	create_index('amount', 'data.amount');

-- Tenants. A stream's is its last digit, and these functions run as a role that is limited to one.

SELECT enable_tenants('(\d)$');
CREATE ROLE limited;
CREATE FUNCTION chosen_tenant() RETURNS text LANGUAGE sql STABLE RETURN current_setting('torture.tenant');
SELECT limit_access('limited', tenant_from => 'chosen_tenant'), grant_access('limited', 'write');

CREATE FUNCTION tenants_events() RETURNS SETOF events LANGUAGE sql STABLE SECURITY DEFINER
	BEGIN ATOMIC TABLE events; END;
CREATE FUNCTION tenants_feed(tenant text) RETURNS SETOF event LANGUAGE sql SECURITY DEFINER
	BEGIN ATOMIC SELECT set_config('torture.tenant', tenant, true); SELECT * FROM read_all(); END;
CREATE FUNCTION tenants_append(stream text, events jsonb) RETURNS bigint LANGUAGE sql SECURITY DEFINER
	BEGIN ATOMIC SELECT set_config('torture.tenant', right(stream, 1), true); SELECT append_batch(stream, events); END;
ALTER FUNCTION tenants_events OWNER TO limited;
ALTER FUNCTION tenants_feed OWNER TO limited;
ALTER FUNCTION tenants_append OWNER TO limited;

-- Consumers

-- Depends on each event, and on their order.
CREATE FUNCTION link(digest text, stream text, version bigint, data jsonb) RETURNS text LANGUAGE sql IMMUTABLE
	RETURN md5(digest || stream || version::text || data::text);
CREATE AGGREGATE links(text, bigint, jsonb) (sfunc = link, stype = text, initcond = '');

CREATE TABLE chains (stream text PRIMARY KEY, digest text NOT NULL DEFAULT '');
CREATE FUNCTION chain(s chains, e event) RETURNS chains LANGUAGE plpgsql AS $$
BEGIN
	ASSERT e.stream NOT IN (TABLE broken_streams);
	s.digest := link(s.digest, e.stream, e.version, e.data);
	RETURN s;
END $$;
CREATE TABLE chain_links (stream text REFERENCES chains, digit text, PRIMARY KEY (stream, digit));
CREATE FUNCTION links_of(c chains) RETURNS SETOF chain_links LANGUAGE sql
	BEGIN ATOMIC SELECT DISTINCT c.stream, string_to_table(left(c.digest, 3), NULL); END;
CREATE FUNCTION document(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	RETURN jsonb_build_object('digest', link(coalesce(s->>'digest', ''), e.stream, e.version, e.data));

CREATE FUNCTION weight(data jsonb) RETURNS int LANGUAGE sql IMMUTABLE
	RETURN (data->>'amount')::int + coalesce(length(data->>'name'), 0);
CREATE FUNCTION total(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	RETURN jsonb_build_object('total', coalesce((s->>'total')::int, 0) + weight(e.data));
CREATE FUNCTION team(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	BEGIN ATOMIC SELECT follow(e.data->>'member') WHERE e.type = 'team'; SELECT total(s, e); END;
CREATE FUNCTION bucket(e event) RETURNS text LANGUAGE sql RETURN ((e.data->>'amount')::int % 50)::text;

CREATE TABLE effects (arrival bigserial, consumer text, stream text, version bigint);
CREATE FUNCTION take_effect(e event) RETURNS void LANGUAGE sql
	BEGIN ATOMIC INSERT INTO effects (consumer, stream, version) VALUES ('handler', e.stream, e.version); END;
CREATE FUNCTION undo_effects() RETURNS void LANGUAGE sql
	BEGIN ATOMIC DELETE FROM effects WHERE consumer = 'handler'; END;

-- A worker's transaction writes the model through this.
CREATE FUNCTION record_fired(e event) RETURNS void LANGUAGE sql BEGIN ATOMIC
	INSERT INTO model SELECT e.stream, e.version, e.type, e.data, e.tags WHERE e.metadata ? 'due_at';
END;

SELECT create_projection('chains', 'chain', children => '{links_of}', categories => '{account, user, team}', partitions => 3),
	create_projection('fired', handler => 'record_fired', mode => 'inline'),
	create_projection('at_once', 'document', categories => '{account, user}', mode => 'inline'),
	create_projection('on_demand', 'document', mode => 'live', snapshot_every => 5),
	create_projection('teams', 'team', categories => '{team}', follows => '{user}', partitions => 2),
	create_projection('buckets', 'total', categories => '{account, user}', key => 'bucket'),
	create_projection('sensors', 'document', categories => '{sensor}', partitions => 2),
	create_projection('sensor_buckets', 'total', categories => '{sensor}', key => 'bucket'),
	create_projection('handler', handler => 'take_effect', reset => 'undo_effects', categories => '{team}'),
	create_subscription('subscriber', partitions => 4, max_attempts => 3);

-- Writers. Each returns a stream and a version that it has written.

CREATE FUNCTION some_events(stream text, count int = 1 + pick(4)) RETURNS jsonb LANGUAGE sql
RETURN (
	SELECT jsonb_agg(jsonb_build_object('type', category(stream), 'tags', ARRAY['t' || pick(40)], 'data',
		jsonb_build_object('amount', pick(1000), 'name', repeat('x', CASE pick(50) WHEN 0 THEN 9000 ELSE 3 END),
			'member', some_stream('user'))))
	FROM generate_series(1, count));

CREATE FUNCTION record(stream text, events jsonb, last bigint) RETURNS text LANGUAGE sql
BEGIN ATOMIC
	INSERT INTO model
	SELECT stream, last - jsonb_array_length(events) + n, e->>'type',
		CASE e->>'type' WHEN 'account' THEN add_currency(e->'data') ELSE e->'data' END,
		nullif(ARRAY[e->'tags'->>0], '{NULL}')
	FROM jsonb_array_elements(events) WITH ORDINALITY sent (e, n);
	SELECT stream || ' ' || last || ' ' || (events->-1->'data'->>'amount');
END;

CREATE FUNCTION change_timers(target text, batch jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	timer text := (SELECT name FROM timers WHERE stream = target ORDER BY random() LIMIT 1);
	e jsonb;
BEGIN
	IF timer IS NOT NULL AND cancel_timer(target, timer) THEN
		DELETE FROM promised_timers WHERE name = timer;
	END IF;
	FOR e IN SELECT jsonb_array_elements(batch) LOOP
		timer := gen_random_uuid();
		PERFORM set_timer(target, timer, clock_timestamp() + pick(200) * interval '1 ms', e->>'type', e->'data',
			jsonb_build_object('timer', timer), tags => ARRAY[e->'tags'->>0]);
		INSERT INTO promised_timers VALUES (target, timer);
	END LOOP;
END $$;

CREATE FUNCTION write() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	target constant text := some_stream();
	other constant text := some_stream('account') || '-b';
	batch jsonb := some_events(target);
	query constant jsonb := jsonb_build_array(jsonb_build_object('tags', batch->0->'tags'));
	found text;
	last bigint;
BEGIN
	PERFORM pg_advisory_xact_lock_shared(hashtext(target));
	CASE pick(13)
	WHEN 12 THEN
		batch := jsonb_build_array((batch->0) - 'tags');
		found := jsonb_build_object('specversion', '1.0', 'id', gen_random_uuid(), 'source', target) || (batch->0);
		INSERT INTO cloud_events VALUES (found), (found); -- the second is a retry
		last := stream_version(target);
	WHEN 10 THEN
		found := some_stream('sensor');
		batch := jsonb_build_object('amount', pick(1000));
		INSERT INTO readings VALUES (found, append(found, 'sensor', batch), batch);
		RETURN NULL;
	WHEN 11 THEN
		last := tenants_append(target, batch);
	WHEN 7 THEN
		found := coalesce(lock_state('on_demand', target)->>'digest', '');
		ASSERT found = (SELECT links(stream, version, data ORDER BY version) FROM model WHERE stream = target),
			format('lock_state(%L) differs from the model', target);
		last := append_batch(target, batch, lock_stream(target));
	WHEN 8, 9 THEN
		PERFORM change_timers(target, batch);
		RETURN NULL;
	WHEN 0 THEN
		last := append_batch(target, batch, stream_version(target));
	WHEN 1 THEN
		batch := jsonb_build_array(batch->0 || jsonb_build_object('id', gen_random_uuid()));
		last := append_batch(target, batch);
		ASSERT append_batch(target, batch) = last, 'a retry got another answer';
	WHEN 2 THEN
		WITH added AS (
			INSERT INTO events (stream, type, data, tags)
			SELECT target, e->>'type', e->'data', ARRAY[e->'tags'->>0] FROM jsonb_array_elements(batch) e
			RETURNING version)
		SELECT max(version) INTO last FROM added;
	WHEN 3 THEN
		SELECT version INTO last FROM append_streams(jsonb_build_array(
			jsonb_build_object('stream', target, 'events', batch),
			jsonb_build_object('stream', other, 'expected_version', 0, 'events', '[]'::jsonb)))
		WHERE stream = target;
	WHEN 4 THEN
		batch := jsonb_build_array((batch->0) - 'tags');
		last := 1 + message_store.write_message(gen_random_uuid()::text, target, category(target), batch->0->'data');
	WHEN 5 THEN
		INSERT INTO json_lines SELECT (e || jsonb_build_object('stream', target))::text FROM jsonb_array_elements(batch) e;
		last := stream_version(target);
	ELSE
		PERFORM append_if(jsonb_agg(e || jsonb_build_object('stream', target)), query,
			coalesce((SELECT position FROM read_tagged(query, max_count => 1, backward => true)), 0))
		FROM jsonb_array_elements(batch) e;
		last := stream_version(target);
	END CASE;
	RETURN record(target, batch, last);
END $$;

-- One statement, so that the store and the model are seen at the same moment.
CREATE FUNCTION inspect() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	target constant text := some_stream();
	upto constant int := 1 + pick(100);
	found record;
BEGIN
	PERFORM pg_advisory_xact_lock_shared(hashtext(target));
	SELECT links(stream, version, data ORDER BY version) AS whole, max(version) AS version,
		links(stream, version, data ORDER BY version) FILTER (WHERE version <= upto) AS part,
		(SELECT links(stream, version, data) FROM read_stream(target)) AS read,
		coalesce(state('on_demand', target, least(upto, max(version)))->>'digest', '') AS state,
		(SELECT data->>'digest' FROM load(target) WHERE type = '$snapshot') AS snapshot,
		(SELECT links(m.stream, m.version, m.data ORDER BY m.version) FROM model m, load(target) l
			WHERE l.type = '$snapshot' AND m.stream = target AND m.version <= l.version) AS snapshot_model
	INTO found FROM model WHERE stream = target;

	ASSERT found.read = found.whole, format('read_stream(%L) differs from the model', target);
	ASSERT found.state = found.part, format('state of %L at %s differs from the model', target, upto);
	ASSERT coalesce(found.snapshot, '') = found.snapshot_model, format('the snapshot of %L differs from the model', target);
	PERFORM save_snapshot(target, found.version, jsonb_build_object('digest', found.whole),
		erasures => stream_erasures(target))
	WHERE found.version > 0;
END $$;

CREATE FUNCTION inspect_tenant() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	tenant constant text := set_config('torture.tenant', pick(10)::text, true);
BEGIN
	ASSERT (SELECT links(stream, version, data ORDER BY stream, version) FROM tenants_events() WHERE type <> 'sensor')
		= (SELECT links(stream, version, data ORDER BY stream, version) FROM model WHERE right(stream, 1) = tenant),
		format('the events of tenant %s differ from the model', tenant);
END $$;

CREATE FUNCTION inspect_index() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	amount constant text := pick(1000);
BEGIN
	ASSERT (SELECT links(stream, version, data ORDER BY stream, version) FROM events
			WHERE data->>'amount' = amount AND type <> 'sensor')
		= (SELECT links(stream, version, data ORDER BY stream, version) FROM model WHERE data->>'amount' = amount),
		format('the events with an amount of %s differ from the model', amount);
END $$;

CREATE FUNCTION import_events(target text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	batch constant jsonb := (SELECT jsonb_agg(e - 'tags') FROM jsonb_array_elements(some_events(target)) e);
	before bigint;
	imported bigint;
	moved bigint;
	notes bigint;
BEGIN
	PERFORM pg_advisory_xact_lock_shared(hashtext(target));
	before := lock_stream(target);
	INSERT INTO messages (stream_name, position, type, data)
	SELECT target, before + n - 1, e->>'type', e->'data' FROM jsonb_array_elements(batch) WITH ORDINALITY sent (e, n);
	CALL import_message_db('messages', imported => imported, moved => moved, notes => notes);
	PERFORM record(target, batch, before + imported);
END $$;

-- The lock keeps the model from having to know whether a racing append came before the erasure.
CREATE FUNCTION erase(target text, whole bool) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_advisory_xact_lock(hashtext(target));
	IF whole AND stream_version(target) > 0 THEN
		PERFORM delete_stream(target);
		DELETE FROM model WHERE stream = target;
		INSERT INTO deleted_streams VALUES (target) ON CONFLICT DO NOTHING;
	ELSIF NOT whole THEN
		PERFORM forget(target, tenant => right(target, 1));
		UPDATE model SET data = data || '{"name": null}' WHERE stream = target;
	END IF;
END $$;

CREATE FUNCTION redact_name(target text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	e event;
BEGIN
	PERFORM pg_advisory_xact_lock(hashtext(target));
	FOR e IN SELECT * FROM read_stream(target) ORDER BY random() LIMIT 1 LOOP
		PERFORM redact(e.position, '{data.name}');
		UPDATE model SET data = data || '{"name": null}' WHERE stream = target AND version = e.version;
	END LOOP;
END $$;

-- A consumer may hold the cut, and a replay may need what is gone. Either is refused.
CREATE FUNCTION meddle_with_sensor(target text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	CASE pick(6)
	WHEN 0 THEN PERFORM rebuild(pick_from('{sensors, sensor_buckets}')) WHERE pick(4) = 0;
	WHEN 1 THEN PERFORM rebuild_key('sensors', target), rebuild_key('sensor_buckets', pick(50)::text);
	WHEN 2 THEN PERFORM archive(streams => ARRAY[target]);
	ELSE PERFORM truncate_stream(target, pick(last::int + 2)) FROM stream_version(target) last WHERE last > 0;
	END CASE;
EXCEPTION WHEN object_not_in_prerequisite_state OR SQLSTATE 'VE009' THEN
	RAISE NOTICE 'refused % sensor', SQLSTATE;
END $$;

CREATE FUNCTION define_chains(raise_by int, replay bool = NULL) RETURNS void LANGUAGE sql AS $$
	SELECT create_projection('chains', 'chain', children => '{links_of}', categories => '{account, user, team}', partitions => 1 + pick(4),
		revision => revision + raise_by, replay => replay)
	FROM projections WHERE name = 'chains'
$$;

CREATE FUNCTION administer() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	projection constant text := pick_from('{chains, teams, buckets, handler, at_once}');
	target constant text := some_stream();
BEGIN
	CASE pick_from('{archive, archive, archive, forget, forget, break, mend, mend, rebuild, key, pause, resume, resume,
		partitions, revise, cancel, seal, end, redact, protect, sensor, sensor, sensor, index, import, snapshots, health}')
	WHEN 'archive' THEN PERFORM archive(categories => ARRAY[category(target)], max_count => 1 + pick(200));
	WHEN 'forget' THEN PERFORM erase(some_stream('user'), whole => false);
	WHEN 'redact' THEN PERFORM redact_name(target);
	WHEN 'protect' THEN
		PERFORM protect('team', '{name}'), erase(some_stream('team'), whole => false), unprotect('team', '{name}')
		WHERE pick(4) = 0;
	WHEN 'sensor' THEN PERFORM meddle_with_sensor(some_stream('sensor'));
	WHEN 'index' THEN
		CASE pick(8)
		WHEN 0 THEN PERFORM drop_index('amount', missing_ok => true);
		WHEN 1 THEN PERFORM rebuild_indexes();
		ELSE PERFORM create_index('amount', 'data.amount');
		END CASE;
	WHEN 'import' THEN PERFORM import_events(target);
	WHEN 'snapshots' THEN PERFORM prune_snapshots('default', 2) WHERE pick(4) = 0;
	WHEN 'health' THEN PERFORM health();
	WHEN 'break' THEN INSERT INTO broken_streams VALUES (target) ON CONFLICT DO NOTHING;
	WHEN 'mend' THEN DELETE FROM broken_streams; PERFORM retry('chains'), retry('subscriber');
	WHEN 'rebuild' THEN PERFORM rebuild(projection) WHERE pick(4) = 0;
	WHEN 'key' THEN PERFORM rebuild_key('chains', target), rebuild_key('teams', some_stream('team'));
	WHEN 'pause' THEN PERFORM pause(projection) WHERE projection <> 'at_once';
	WHEN 'resume' THEN PERFORM resume();
	WHEN 'partitions' THEN PERFORM define_chains(0);
	WHEN 'revise' THEN PERFORM define_chains(1, replay => pick(2) = 0);
	WHEN 'cancel' THEN PERFORM cancel_rebuild(projection);
	WHEN 'seal' THEN INSERT INTO seals SELECT * FROM seal();
	WHEN 'end' THEN
		CASE pick(4)
		WHEN 0 THEN PERFORM erase(target, whole => true);
		WHEN 1 THEN
			IF lock_stream(target) > 0 THEN
				DELETE FROM promised_timers WHERE name IN (SELECT name FROM timers WHERE stream = target);
				PERFORM close_stream(target);
			END IF;
		ELSE NULL;
		END CASE;
	END CASE;
END $$;

-- Clients. They run until the server goes down, and tell the test what they have been promised.

CREATE PROCEDURE act(job text) LANGUAGE plpgsql AS $$
DECLARE
	written text;
	durable bool;
BEGIN
	LOOP
		durable := pick(2) = 0;
		written := NULL;
		PERFORM set_config('synchronous_commit', durable::text, true);
		BEGIN
			CASE job
			WHEN 'write' THEN written := write();
			WHEN 'administer' THEN PERFORM inspect() FROM generate_series(1, pick(2)); PERFORM administer();
				PERFORM inspect_tenant() WHERE pick(20) = 0;
				PERFORM inspect_index() WHERE pick(5) = 0;
			END CASE;
		EXCEPTION WHEN SQLSTATE 'VE001' OR SQLSTATE 'VE003' OR SQLSTATE 'VE005' OR deadlock_detected THEN
			RAISE NOTICE 'refused % %', SQLSTATE, job;
		END;
		PERFORM pg_sleep(random() * 0.01) WHERE pick(4) = 0;
		IF pick(10) = 0 THEN
			ROLLBACK;
		ELSE
			COMMIT;
			IF durable AND written IS NOT NULL THEN RAISE NOTICE 'acknowledged %', written; END IF;
		END IF;
		PERFORM pg_sleep(0.002);
	END LOOP;
END $$;

CREATE PROCEDURE follow_feed(after bigint) LANGUAGE plpgsql AS $$
DECLARE
	e event;
BEGIN
	LOOP
		FOR e IN SELECT * FROM read_all(after, 100, wait => '1 s') LOOP
			RAISE NOTICE 'read % % % %', e.position, e.stream, e.version, e.data->>'amount';
			after := e.position;
		END LOOP;
		COMMIT;
	END LOOP;
END $$;

-- A careless consumer fails some batches and drops some. A careful one ends when none is left.
CREATE PROCEDURE consume(careless bool) LANGUAGE plpgsql AS $$
DECLARE
	batch delivery[];
	failed bigint;
BEGIN
	LOOP
		batch := ARRAY(SELECT d FROM receive('subscriber', 1 + pick(100), '20 ms', '200 ms') d);
		COMMIT;
		EXIT WHEN NOT careless AND (SELECT lag_events + parked_keys = 0 FROM subscriptions) AND batch = '{}'
			AND NOT EXISTS (SELECT FROM parked_keys k JOIN consumers c ON c.id = k.consumer WHERE is_subscription);
		PERFORM retry('subscriber') WHERE NOT careless AND batch = '{}';
		CONTINUE WHEN batch = '{}' OR (careless AND pick(20) = 0);

		failed := CASE WHEN careless AND pick(5) = 0 THEN (batch[1 + pick(cardinality(batch))]).position END;
		BEGIN
			INSERT INTO effects (consumer, stream, version)
			SELECT 'subscriber', stream, version FROM unnest(batch) WHERE (position < failed) IS NOT FALSE;
			IF failed IS NULL THEN
				PERFORM ack((batch[1]).receipt);
			ELSE
				PERFORM nack((batch[1]).receipt, failed, retry_after => '0');
			END IF;
		EXCEPTION WHEN SQLSTATE 'VE008' THEN
			RAISE NOTICE 'refused % consume', SQLSTATE;
		END;
		COMMIT;
	END LOOP;
END $$;

-- Checks

CREATE FUNCTION differences(one text, other text) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
	RETURN QUERY EXECUTE format($q$
		WITH one AS (%s), other AS (%s)
		(SELECT 'extra: ' || left(r::text, 200) FROM (TABLE one EXCEPT ALL TABLE other) r LIMIT 5)
		UNION ALL (SELECT 'missing: ' || left(r::text, 200) FROM (TABLE other EXCEPT ALL TABLE one) r LIMIT 5)$q$,
		one, other);
END $$;

CREATE VIEW model_chains AS SELECT stream, links(stream, version, data ORDER BY version) FROM model GROUP BY stream;

CREATE VIEW checks (name, store, model) AS VALUES
	('events', $$SELECT stream, version, type, data, tags FROM events WHERE type <> 'sensor'$$, 'TABLE model'),
	('truncated streams', $$SELECT stream, version, data FROM events WHERE type = 'sensor'$$,
		'SELECT r.* FROM readings r JOIN streams s USING (stream) WHERE r.version >= first_version'),
	('their versions', $$SELECT stream, generate_series(1, version) FROM streams WHERE category = 'sensor'$$,
		'SELECT stream, version FROM readings'),
	('their reducers', $$SELECT key, state->>'digest', state('on_demand', key)->>'digest' FROM sensors$$,
		'SELECT stream, links(stream, version, data ORDER BY version) digest, links(stream, version, data ORDER BY version)
		FROM readings GROUP BY 1'),
	('their keyed reducer', $$SELECT key::int, (state->>'total')::int FROM sensor_buckets$$,
		$$SELECT (data->>'amount')::int % 50, sum(weight(data)) FROM readings GROUP BY 1$$),
	('versions', $$SELECT stream, generate_series(first_version, version) FROM streams WHERE status <> 'deleted'$$,
		'SELECT stream, min(version) OVER w + row_number() OVER w - 1 FROM read_all()
		WINDOW w AS (PARTITION BY stream ORDER BY position)'),
	('timers', $$SELECT stream, metadata->>'timer', recorded_at >= (metadata->>'due_at')::timestamptz
		FROM events WHERE metadata ? 'due_at'$$,
		'SELECT *, true FROM promised_timers WHERE stream NOT IN (TABLE deleted_streams)'),
	('feed order', $$SELECT stream, links(stream, version, data ORDER BY position)
		FROM read_all() WHERE type <> 'sensor' GROUP BY 1$$,
		'TABLE model_chains'),
	('tenants', $$SELECT t, stream, version, data FROM generate_series(0, 9) t, tenants_feed(t::text)
		WHERE type <> 'sensor'$$,
		'SELECT right(stream, 1)::int, stream, version, data FROM model'),
	('tags', $$SELECT stream, version FROM read_tagged('[{"tags": ["t1"]}, {"types": ["team"]}]')$$,
		$$SELECT stream, version FROM model WHERE tags = '{t1}' OR type = 'team'$$),
	('export', $$SELECT stream, version, type, data, tags FROM export_events(raw => false) WHERE type <> 'sensor'$$,
		'TABLE model'),
	('subjects', $$SELECT e.stream, e.version, e.data->>'name' FROM streams s, read_subject(s.stream, right(s.stream, 1)) e
		WHERE category = 'user' AND e.data->>'name' IS NOT NULL$$,
		$$SELECT stream, version, data->>'name' FROM model WHERE type = 'user' AND data->>'name' IS NOT NULL$$),
	('verify()', $$SELECT DISTINCT stream, problem ~ 'deleted' FROM verify() WHERE problem !~ 'was (redacted|truncated)'$$,
		'SELECT stream, true FROM deleted_streams'),
	('digests', $$SELECT problem FROM (SELECT * FROM seals ORDER BY random() LIMIT 3) s, verify(s.position, digest)
		WHERE problem !~ 'was (deleted|redacted|truncated)'$$, 'SELECT NULL WHERE false'),
	('row reducer', 'TABLE chains', 'TABLE model_chains'),
	('child table', 'TABLE chain_links', 'SELECT l.* FROM chains c, links_of(c) l'),
	('inline reducer', $$SELECT key, state->>'digest' FROM at_once$$, $$SELECT * FROM model_chains WHERE stream !~ '^team'$$),
	('state()', $$SELECT stream, state('on_demand', stream)->>'digest' FROM streams
		WHERE status <> 'deleted' AND category <> 'sensor'$$,
		'TABLE model_chains'),
	('keyed reducer', $$SELECT key::int, (state->>'total')::int FROM buckets$$,
		$$SELECT (data->>'amount')::int % 50, sum(weight(data)) FROM model WHERE type <> 'team' GROUP BY 1$$),
	('follows', $$SELECT key, (state->>'total')::int FROM teams$$,
		$$SELECT team, sum(weight(data)) FROM model JOIN (
			SELECT DISTINCT stream AS team, unnest(ARRAY[stream, data->>'member']) AS source FROM model WHERE type = 'team'
		) sources ON stream = source GROUP BY 1$$),
	('handler and subscriber',
		$$SELECT consumer, stream, version, row_number() OVER (PARTITION BY consumer, stream ORDER BY arrival)
		FROM effects WHERE stream NOT IN (TABLE deleted_streams)$$,
		$$SELECT 'subscriber', stream, version, version FROM model
		UNION ALL SELECT 'subscriber', stream, version, version FROM readings
		UNION ALL SELECT 'handler', stream, version, version FROM model WHERE type = 'team'$$);
