# What behaves differently from one PostgreSQL release to the next. See src/core/compat.h.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Tables qw(project apply);

my $node = start_node('main');
my $session = $node->session;
$session->query('SET search_path = public, event_store');

subtest 'BRIN indexes get entries for heap-only updates' => sub {
	$session->query('CREATE TABLE counts (key text PRIMARY KEY, n int NOT NULL DEFAULT 0)');
	project($session, 'counts', 's.n := s.n + 1');
	apply($session, 'counts', 1);
	$session->query(<<~'SQL');
		CREATE INDEX ON counts USING brin (n);
		CREATE INDEX ON stored_streams USING brin (status);
		SET enable_seqscan = off;
		SQL
	apply($session, 'counts', 1, 1);
	$session->query(q{SELECT close_stream('counts-1')});

	is($session->query('SELECT key FROM counts WHERE n = 3'), 'counts-1', 'of a read model');
	is($session->query(q{SELECT name FROM stored_streams WHERE status = 'c'}),
		'counts-1', 'of the store');
	is($session->query(q{SELECT n FROM counts WHERE key = 'counts-1'}), 3, 'a B-tree gets none');
	$session->query('RESET enable_seqscan');
};

subtest 'primary keys' => sub {
	$session->query(<<~'SQL');
		CREATE TABLE deferred (key text PRIMARY KEY DEFERRABLE);
		CREATE TABLE parted (key text, n int DEFAULT 0) PARTITION BY HASH (key);
		CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);
		ALTER TABLE parted ALTER key SET NOT NULL;
		ALTER TABLE ONLY parted ADD PRIMARY KEY (key);
		SQL
	is(project($session, 'deferred', 'NULL'), '22023', 'a deferrable one is refused');
	is(project($session, 'parted', 's.n := s.n + 1'), '22023', 'so is one that a partition lacks');

	$session->query(<<~'SQL');
		ALTER TABLE part ADD PRIMARY KEY (key);
		ALTER INDEX parted_pkey ATTACH PARTITION part_pkey;
		SELECT create_projection('parted', reducer => 'fold_parted', categories => '{parted}');
		SQL
	apply($session, 'parted', 1, 1);
	is($session->query('TABLE parted'), 'parted-1|2', 'a complete one serves');
};

subtest 'maintenance commands, whose search_path is restricted from 17 on' => sub {
	$session->query(<<~'SQL');
		CREATE INDEX ON counts (category(key));
		CREATE MATERIALIZED VIEW totals AS
			SELECT (SELECT count(*) FROM events WHERE category(stream) = 'counts') AS events,
				version FROM streams WHERE stream = 'counts-1' WITH NO DATA;
		REFRESH MATERIALIZED VIEW totals;
		REINDEX SCHEMA event_store;
		VACUUM ANALYZE;
		SQL
	is($session->query('TABLE totals'), '3|3', 'a materialized view reads the store');
};

done_testing();
