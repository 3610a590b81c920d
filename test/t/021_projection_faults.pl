# Projections through open appends, restarts, interrupted rebuilds, locks and reducers that hang.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);

my $node = start_node('main', settings => "search_path = 'public, event_store'");
my $admin = $node->session;

$admin->query(<<~'SQL');
	CREATE TABLE gate (position bigint);
	CREATE TABLE counts (id text PRIMARY KEY, n int NOT NULL DEFAULT 0);
	CREATE FUNCTION tally(s counts, e event) RETURNS counts LANGUAGE plpgsql AS $$
	BEGIN
		WHILE e.position IN (TABLE gate) LOOP
			PERFORM pg_sleep(0.01);
		END LOOP;
		RETURN ROW(s.id, s.n + 1)::counts;
	END $$;
	CREATE VIEW differences AS
		SELECT count(*) FROM counts
		FULL JOIN (SELECT stream AS id, count(*) FROM events WHERE stream LIKE 'a-%' GROUP BY 1) replay USING (id)
		WHERE n IS DISTINCT FROM count;
	SELECT create_projection('counts', 'tally', categories => '{a}')
	SQL

sub configure
{
	my ($name, $value) = @_;

	$admin->query("ALTER SYSTEM SET event_store.$name = $value");
	restart();
	return;
}

sub restart
{
	$admin->quit;
	$node->restart;
	$admin = $node->session;
	return;
}

sub equals_replay
{
	my ($description) = @_;

	$admin->query(q{SELECT wait_for('counts')});
	return is($admin->query('TABLE differences'), 0, $description);
}

# The process of a worker that is held up in a reducer.
sub sleeping_worker
{
	my $sleeper = q{FROM pg_stat_activity WHERE backend_type = 'event_store worker' AND wait_event = 'PgSleep'};
	my $pid;

	until ($pid)
	{
		$node->wait_for_query("SELECT count(*) $sleeper", 1);
		$pid = $admin->query("SELECT pid $sleeper");
	}
	return $pid;
}

subtest 'the last append rolls back, and the server restarts' => sub {
	my $bystander = $node->session;

	$admin->query(q{SELECT append('a-1', 'T'); BEGIN; SELECT append('a-1', 'T'); ROLLBACK});
	$bystander->query(q{BEGIN; CREATE TABLE unrelated (); PREPARE TRANSACTION 'unrelated'});
	equals_replay('wait_for does not wait for the lost position');
	restart();
	equals_replay('nor after the restart');
	$admin->query(q{SELECT append('a-1', 'T')});
	equals_replay('a new event is applied');
	$admin->query(q{ROLLBACK PREPARED 'unrelated'});
};

subtest 'a handler fails on the fifth of ten events' => sub {
	my $effects = q{SELECT string_agg(version::text, ' ' ORDER BY n) FROM effects WHERE stream = };

	$admin->query(<<~'SQL');
		CREATE TABLE effects (n serial, stream text, version bigint, CONSTRAINT bug CHECK (version <> 5));
		CREATE FUNCTION handle(e event) RETURNS void LANGUAGE sql
			AS 'INSERT INTO effects (stream, version) VALUES (e.stream, e.version)';
		SELECT append('h-1', 'T') FROM generate_series(1, 10);
		SELECT append('h-2', 'T'), create_projection('effects', handler => 'handle', categories => '{h}');
		SELECT wait_for('effects', allow_parked => true)
		SQL
	restart();
	$admin->query(q{SELECT append('h-2', 'T'); SELECT wait_for('effects', key => 'h-2')});
	is($admin->query("$effects 'h-1'"), '1 2 3 4', 'nothing of that stream passes it');
	is($admin->query("$effects 'h-2'"), '1 2', 'other streams go on');
	$admin->query(q{ALTER TABLE effects DROP CONSTRAINT bug; SELECT retry('effects'); SELECT wait_for('effects')});
	is($admin->query("$effects 'h-1'"), '1 2 3 4 5 6 7 8 9 10', 'each effect lands once');
};

subtest 'a rebuild is interrupted' => sub {
	my $old_rows = 'SELECT count(*) FROM counts WHERE n = -1';

	configure(batch_size => 10);
	$admin->query(q{SELECT append('a-' || n % 20, 'T') FROM generate_series(1, 200) n; SELECT wait_for('counts')});
	$admin->query(q{SELECT rebuild('counts'); SELECT rebuild('counts')});
	equals_replay('two in a row');
	$node->wait_for_query('SELECT count(*) FROM staged_rows', 0);
	$admin->query(q{UPDATE counts SET n = -1; INSERT INTO gate SELECT head() - 100});
	$admin->query(q{SELECT rebuild('counts')});

	my $pid = sleeping_worker();

	# The 102nd event is held up. Its batch starts after the 100th, unless time has cut an earlier one short.
	my $done = $admin->query('SELECT sum((state::counts).n) FROM staged_rows');
	cmp_ok($done, '>=', 102 - 10, 'the batches before it are staged');
	is($admin->query('SELECT done, total, rate > 0, time_left > $$0$$ FROM rebuilds'), "$done|202|t|t", 'its progress');
	$admin->query(q{SELECT append('a-new', 'T'); SELECT wait_for('counts', key => 'a-new')});
	is($admin->query("SELECT count(*), ($old_rows) FROM counts"), '21|20', 'readers have the old rows, and new events');

	$admin->query("SELECT pg_terminate_backend($pid, 10000)");
	isnt(sleeping_worker(), $pid, 'another worker takes over');
	restart();
	sleeping_worker();
	is($admin->query("SELECT done BETWEEN $done AND 101, ($old_rows) FROM rebuilds"),
		't|20', 'it goes on where it was after a restart');

	my $reader = $node->session;
	$reader->start(<<~'SQL');
		DO $$
		DECLARE
			seen text;
		BEGIN
			LOOP
				seen := count(*) || ' ' || count(*) FILTER (WHERE n = -1) FROM counts;
				EXIT WHEN seen = '21 0';
				ASSERT seen = '21 20', seen;
				PERFORM pg_sleep(0.001);
			END LOOP;
		END $$
		SQL
	$node->wait_until_blocked($reader);
	$admin->query('DELETE FROM gate');
	is($reader->finish->{messages}, '', 'a reader sees all of the old rows, and then all of the new');
	equals_replay('it ends equal to a replay');
};

configure(reducer_timeout => 400);

subtest 'an append stays open for longer than any timeout, and a rebuild starts' => sub {
	my ($slow, $waiter) = ($node->session, $node->session);

	$slow->query(q{BEGIN; SELECT append('a-slow', 'T')});
	$admin->query(q{SELECT append('a-1', 'T'); SELECT rebuild('counts')});
	is($admin->sqlstate(q{SELECT wait_for('counts', '1s')}), 'VE007', 'it is not passed over');
	$waiter->start(q{SELECT wait_for('counts')});
	$node->wait_until_blocked($waiter);
	$slow->query('COMMIT');
	is($waiter->finish->{sqlstate}, '00000', 'its commit wakes the workers, and they the waiter');
	is($admin->query('TABLE differences'), 0, 'it is applied once');
};

subtest 'a locked table is a passing fault' => sub {
	my $locker = $node->session;
	my $status = q{SELECT status, sqlstate, parked_keys FROM projections WHERE name = 'counts'};

	$locker->query('BEGIN; LOCK counts');
	$admin->query(q{SELECT append('a-1', 'T')});
	$node->wait_for_query($status, 'retrying|55P03|0');
	$locker->query('COMMIT');
	$node->wait_for_query($status, 'running||0');
	is($admin->query('TABLE differences'), 0, 'the batch is run again unprompted');
};

subtest 'a reducer never returns, and there is one worker' => sub {
	configure(max_workers => 1);
	$admin->query(<<~'SQL');
		SELECT append('a-1', 'T');
		INSERT INTO gate SELECT head() + 1;
		SELECT append('a-2', 'T'), append('a-3', 'T'), append('h-3', 'T');
		SELECT wait_for('effects'), wait_for('counts', allow_parked => true)
		SQL
	like($admin->query('SELECT key, sqlstate, error FROM dead_letters'), qr/\Aa-2[|]57014[|]timed out.*\z/,
		'its key is parked');
	is($admin->query('TABLE differences'), 1, 'and no other');
	$admin->query(q{DELETE FROM gate; SELECT retry('counts')});
	equals_replay('it can be retried');

	$admin->query(<<~'SQL');
		SELECT create_projection('counts', 'tally', categories => '{a}', on_error => 'stop');
		INSERT INTO gate SELECT head() + 1;
		SELECT append('a-1', 'T')
		SQL
	like($admin->run(q{SELECT wait_for('counts', '10s')})->{messages}, qr/has failed.*timed out/s, 'or it stops');
	$admin->query(q{DELETE FROM gate; SELECT resume('counts')});
	equals_replay('and can be resumed');
};

subtest 'a handler catches its timeout' => sub {
	$admin->query(<<~'SQL');
		CREATE SEQUENCE calls;
		CREATE FUNCTION persist(e event) RETURNS void LANGUAGE plpgsql AS $$
		BEGIN
			IF nextval('calls') > 1 THEN RETURN; END IF;
			LOOP
				BEGIN
					PERFORM pg_sleep(1);
				EXCEPTION WHEN query_canceled THEN
				END;
			END LOOP;
		END $$;
		SELECT append('p-1', 'T'), create_projection('persistent', handler => 'persist', categories => '{p}');
		SELECT wait_for('persistent')
		SQL
	is($admin->query('SELECT last_value FROM calls'), 2, 'its worker is ended, and it is run again');
};

subtest 'follows that go round in a circle are timed out' => sub {
	$admin->query(<<~'SQL');
		CREATE FUNCTION circle(s jsonb, e event) RETURNS jsonb LANGUAGE plpgsql AS $$
		BEGIN
			IF e.type = 'Again' THEN PERFORM unfollow('ring-1'), follow('ring-1'); END IF;
			RETURN s;
		END $$;
		SELECT count(append('ring-1', CASE n WHEN 5000 THEN 'Again' ELSE 'T' END)) FROM generate_series(1, 5000) n;
		SELECT append('runner-1', 'Again');
		SELECT create_projection('circles', 'circle', categories => '{runner}', follows => '{ring}');
		SELECT wait_for('circles', allow_parked => true)
		SQL
	is($admin->query(q{SELECT key, sqlstate FROM dead_letters WHERE consumer = 'circles'}), 'runner-1|57014', 'and parked');

	# This one spends its time passing over events, and not in the reducer.
	$admin->query(<<~'SQL');
		SELECT create_projection('laps', 'circle', categories => '{runner}', follows => '{ring}', types => '{Again}');
		SELECT wait_for('laps', allow_parked => true)
		SQL
	is($admin->query(q{SELECT key FROM dead_letters WHERE consumer = 'laps'}), 'runner-1', 'wherever the time ran out');
};

subtest 'a backlog and a fault that does not pass starve nobody' => sub {
	$admin->query(<<~'SQL');
		CREATE FUNCTION crawl(e event) RETURNS void LANGUAGE sql AS 'SELECT pg_sleep(0.1)';
		CREATE FUNCTION refuse(e event) RETURNS void LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		SELECT append('slow-' || n, 'T') FROM generate_series(1, 2000) n;
		SELECT create_projection('crawling', handler => 'crawl', categories => '{slow}', partitions => 3),
			create_projection('refusing', handler => 'refuse', categories => '{slow}')
		SQL
	$node->wait_for_query(q{SELECT status FROM projections WHERE name = 'refusing'}, 'retrying');
	$admin->query(q{SELECT append('a-1', 'T')});
	equals_replay('the one worker gets round to another projection');
	is($admin->query(q{SELECT lag_events > 1000 FROM projections WHERE name = 'crawling'}), 't', 'ahead of the backlog');
};

done_testing();
