# A damaged segment fails only what needs it, is named by health(), and can be mended from a backup.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test qw(start_node);
use EventStore::Test::Health qw(cures);

my $node = start_node('main', settings => "search_path = 'public, event_store'");

# The backup is older than the last change to the segment, and has a stream that is deleted since.
$node->query(<<~'SQL');
	SELECT count(append('a-' || n % 3, 'Met', jsonb_build_object('n', n))) FROM generate_series(1, 90) n;
	SELECT count(append('b-1', 'Met')) FROM generate_series(1, 300);
	SELECT seal();
	SELECT archive(categories => '{a}');
	CREATE TABLE backup AS TABLE archived_segments;
	SELECT delete_stream('a-2');
	CREATE TABLE expected AS SELECT * FROM read_all();
	CREATE TABLE kept AS SELECT * FROM seal()
	SQL
is($node->query('TABLE damaged_segments'), '', 'a sound archive has no damaged segment');
is($node->sqlstate('SELECT repair_segment(lane, last_position, ARRAY[body]) FROM archived_segments'),
	'42704', 'and none can be replaced');

$node->query(<<~'SQL');
	BEGIN;
	ALTER TABLE archived_segments DISABLE TRIGGER append_only;
	UPDATE archived_segments SET body = set_byte(body, 20, get_byte(body, 20) # 255);
	ALTER TABLE archived_segments ENABLE TRIGGER append_only;
	COMMIT
	SQL
is($node->query('TABLE damaged_segments'), '0|1|90|Its checksum does not match.', 'damage is found though nobody has read it');
is($node->sqlstate(q{SELECT FROM read_stream('a-1')}), 'XX001', 'a read that needs the segment fails');

$node->query(<<~'SQL');
	SELECT count(append(category || '-7', 'Met')) FROM unnest('{a, c}'::text[]) category, generate_series(1, 5);
	SELECT set_archive_policy(category, '0') FROM unnest('{a, b, c}'::text[]) category
	SQL
$node->wait_for_query(q{SELECT string_agg(archived_events::text, ' ' ORDER BY category) FROM archive_policies}, '5 300 5');
is($node->query(q{SELECT count(*) FROM read_stream('a-7')}), 5, 'policies go on, even beside the segment');
is($node->query('SELECT position FROM seal()'), 400, 'and so does sealing');
is($node->query('SELECT count(*) FROM kept, verify(kept.position, kept.digest, after => 300)'), 0,
	'and verifying the log beyond it');

is($node->sqlstate(q{SELECT repair_segment(0, 90, '{"\\\\x0102030405"}')}), '22023', 'garbage is no backup');
is($node->sqlstate(q{SELECT repair_segment(0, 90, ARRAY(SELECT body FROM archived_segments WHERE first_position > 90))}),
	'22023', 'nor are other events');
$node->query(q{SELECT create_subscription('all')});
cures($node, 'damaged_segment', words => qr/lane 0: .* positions 1 to 90/);
is($node->query('SELECT count(*) FROM (SELECT * FROM read_all(through => 390) EXCEPT TABLE expected) e'),
	0, 'with the events that it had');
is($node->query('SELECT stream, problem FROM kept, verify(kept.position, kept.digest)'),
	'a-2|the stream was deleted at version 30', 'under the same digest');
is($node->query('TABLE damaged_segments'), '', 'and the damage is gone');

# Checking from a seal finds what lies beyond it, and only that.
for my $case ([ 100, 0 ], [ 395, 1 ])
{
	my ($position, $found) = @{$case};
	is( $node->query(<<~"SQL") =~ s/\A.*\n//sr, $found, "verify from position 300, with an entry forged at $position");
		BEGIN;
		ALTER TABLE deleted_events DISABLE TRIGGER append_only;
		INSERT INTO deleted_events VALUES ($position, 2, 31, 'a-2', sha256(''));
		SELECT 'checking';
		SELECT (count(*) > 0)::int FROM verify(after => 300);
		ROLLBACK
		SQL
}

$node->query('ALTER TABLE stored_events DISABLE TRIGGER append_only');
cures($node, 'trigger_disabled', words => qr/stored_events/);

done_testing();
