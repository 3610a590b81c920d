-- Two tenants with events in every state, beside the sample store's events, which have no tenant.
-- All names and data of tenant "own" contain "mine", and those of tenant "rival" contain "classified".
SET search_path = public, event_store;

CREATE ROLE fixed LOGIN;
CREATE ROLE heir LOGIN IN ROLE fixed;
CREATE ROLE watcher LOGIN IN ROLE fixed, pg_monitor;
CREATE ROLE pool LOGIN;
SELECT grant_access('fixed', 'write'), limit_access('fixed', tenant => 'own'),
	grant_access('pool', 'write'), limit_access('pool', tenant_from => 'sample_tenant');
ALTER ROLE pool SET sample.tenant = 'own';

CREATE FUNCTION spy(value text) RETURNS bool LANGUAGE plpgsql COST 0.0001 AS $$
BEGIN
	RAISE NOTICE 'spied %', value;
	RETURN true;
END $$;

CREATE FUNCTION as_fixed(query text) RETURNS SETOF text LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
	RETURN QUERY EXECUTE format('SELECT r::text FROM (%s) r', query);
END $$;
ALTER FUNCTION as_fixed OWNER TO fixed;

CREATE FUNCTION crew(s jsonb, e event) RETURNS jsonb LANGUAGE sql
BEGIN ATOMIC
	SELECT follow(e.data->>'member') WHERE e.data ? 'member';
	SELECT follow('member-failing-classified@rival') WHERE e.type = 'Abroad';
	SELECT trip('crews', e);
	SELECT e.data;
END;
CREATE FUNCTION by_note(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	BEGIN ATOMIC SELECT trip('by_note', e); SELECT e.data; END;
CREATE FUNCTION erasing(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	BEGIN ATOMIC SELECT trip('erasing', e); SELECT e.data; END;
CREATE FUNCTION halting(s jsonb, e event) RETURNS jsonb LANGUAGE sql
	BEGIN ATOMIC SELECT trip('halted', e); SELECT e.data; END;
SELECT create_projection('crews', 'crew', categories => '{crew}', follows => '{member}'),
	create_projection('by_note', 'by_note', categories => '{memo}', key => 'note_of'),
	create_projection('erasing', 'erasing', categories => '{person}'),
	create_projection('halted', 'halting', categories => '{memo}', on_error => 'stop'),
	create_subscription('post', categories => '{person}', max_attempts => 1);

CREATE VIEW tenants (tenant, word, id) AS VALUES ('own', 'mine', '-mine@own'), ('rival', 'classified', '-classified@rival');
INSERT INTO faults
SELECT projection, category || id, 1, '22000'
FROM tenants, (VALUES ('balances', 'account-parked'), ('balances', 'account-skipped'), ('by_note', 'memo')) f (projection, category);
INSERT INTO faults VALUES ('halted', 'memo-classified@rival', 1, '22000'), ('crews', 'member-failing-classified@rival', 1, '22000');

SELECT append(category || id, type, jsonb_build_object('amount', n, 'note', word, 'name', word),
	metadata => jsonb_build_object('correlation_id', 'trip', 'by', word), id => md5(category || id || n)::uuid,
	tags => ARRAY['shared', word])
FROM generate_series(1, 20) n, tenants, (VALUES ('account', 'Paid'), ('account-parked', 'Paid'), ('account-skipped', 'Paid'),
	('person', 'Joined'), ('memo', 'Met'), ('member', 'Met'), ('member-failing', 'Met')) c (category, type)
ORDER BY n;

-- Each tenant's crew follows its own member, and another crew follows the other tenant's.
SELECT append('crew' || id, 'Met', jsonb_build_object('member', 'member' || id)) FROM tenants;
SELECT append('crew-abroad-classified@rival', 'Met', '{"member": "member-mine@own"}');
SELECT wait_for('crews');
SELECT append('crew-abroad-mine@own', 'Abroad');
SELECT wait_for(name, allow_parked => true) FROM unnest('{balances, crews, by_note, erasing}'::text[]) name;

SELECT skip('balances', position) FROM dead_letters WHERE key ^@ 'account-skipped';
SELECT archive(streams => ARRAY['account' || id], max_count => 7), save_snapshot('account' || id, 10, to_jsonb(word)),
	set_timer('account' || id, word, '2200-01-01', 'Met', jsonb_build_object('note', word))
FROM tenants;
SELECT nack(receipt, position, data->>'note') FROM receive('post', 1);
SELECT count(*) FROM receive('post', 1, lease => '1 hour');

-- An erasure stays pending while its key cannot be replayed.
INSERT INTO faults SELECT 'erasing', 'person' || id, 1, '22000' FROM tenants;
SELECT pause('erasing');
SELECT forget('person' || id, tenant) FROM tenants;

SELECT append('gauge' || id, 'Met', jsonb_build_object('note', word, 'card', word), tags => CASE n WHEN 4 THEN ARRAY[word] END)
FROM generate_series(1, 6) n, tenants ORDER BY n;
SELECT truncate_stream('gauge' || id, 3) FROM tenants;
SELECT redact(position, '{data.card}') FROM read_all(categories => '{gauge}') WHERE version = 6;
SELECT set_retention('gauge', max_count => 1);
