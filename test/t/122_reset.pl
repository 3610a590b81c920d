# reset_store on a store that uses every feature, and is in the middle of all that can be unfinished.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test::Sample qw(start_sample report);

my $node = start_sample('main');
my $session = $node->session(user => 'admin');
my $before = report($node, [qw(definitions)]);
my $filled = q{SELECT string_agg(item, ' ' ORDER BY item) FROM report_of_rows WHERE value !~ '^0 '};
my %was_filled = map { $_ => 1 } split ' ', $node->query($filled);

# A new table must be sorted here, so that none loses definitions or keeps data by oversight.
my @kept = qw(checkpoints consumers former_read_models home_encoding projection_definitions
  stored_archive_policies stored_event_types stored_grants stored_indexes stored_protections
  stored_retention_policies subscription_definitions tenant_pattern unsealed_ranges);
my @emptied = qw(archive_summary archived_categories archived_chunks archived_runs archived_segments
  kept_states redacted_events removed_events truncated_types values_in_log
  erasure_counts follows key_sources list_chunks outside_writes parked_keys position_lists
  projection_snapshots protected_values saved_snapshots
  skips snapshot_series staged_rows stored_events stored_import_notes stored_import_runs stored_import_transactions
  stored_seals stored_streams stored_tags stored_timers time_marks);
is(join(' ', sort keys %was_filled), join(' ', sort @kept, @emptied), 'each table is listed here');

my $superuser = $node->session;
$superuser->query('BEGIN; SELECT reset_store()');
is($superuser->query($filled), "@kept", 'it empties all but the definitions');
$superuser->query('COMMIT');
is_deeply(report($node, [qw(definitions)]), $before, 'and changes no grant');
is( $session->query(<<~'SQL'), '', 'no read model has a row');
	SELECT name FROM projections WHERE mode <> 'live' AND digest_of('TABLE ' || coalesce(read_model, 'effects')) !~ '^0 '
	SQL

$session->query(<<~'SQL');
	DELETE FROM faults;
	SELECT resume(), add_events('account', 'Paid', 10), add_events('user', 'Joined', 5), add_events('team', 'Met', 5);
	SELECT set_timer('bulk-1', 'a', now(), 'Met')
	SQL
$node->wait_for_query('SELECT count(*) FROM timers', 0);
$session->query(q{SELECT wait_for(name) FROM projections WHERE mode = 'async'});
is( $session->query(<<~'SQL'), '55|5|5|1', 'the workers go on');
	SELECT (SELECT sum(balance) FROM balances), (SELECT count(*) FROM teams), (SELECT count(*) FROM effects),
		(SELECT count(*) FROM half_rebuilt)
	SQL
is($session->query(q{SELECT * FROM verify() WHERE problem !~ 'not sealed'; SELECT finding FROM health('1 hour')}), '', 'and nothing is amiss');

done_testing();
