# Every function, view and table against every level, pg_monitor and a role with nothing.
use strict;
use warnings FATAL => 'all';

use Test::More;

use EventStore::Test::Sample qw(start_sample sample_calls attempt);

my @ROLES = qw(stranger monitor reader writer admin);
my %RANK_OF_LEVEL = (public => 0, monitor => 1, read => 2, write => 3, admin => 4);
my %MAY_INSERT = (
	writer => 'cloud_events csv_rows events json_lines',
	admin => 'cloud_events csv_rows events import_notes imported_runs imported_transactions json_lines');

my $node = start_sample('main');
my %calls = sample_calls($node);
my %sessions = map { $_ => $node->session(user => $_) } @ROLES;
my %declared = map { split /[|]/ }
  split /\n/, $node->query(<<~'SQL');
	SELECT name, level FROM required_levels, unnest(names) name
	WHERE privilege <> 'INSERT' AND name NOT IN (SELECT name FROM store_relations WHERE relkind = 'S')
	SQL

# Message DB's functions are open to all, and check the caller's level themselves.
$declared{$_} = /write_message/ ? 'write' : /get_|stream_version|[.]category|summary|messages|lock/ ? 'read' : 'public'
  for grep { /^message_store/ } keys %calls;

is(join(' ', grep { !$calls{$_} } sort keys %declared), '', 'levels name only what exists');

my %results;

sub names_where
{
	my ($role, $condition) = @_;
	return join ' ', grep { $condition->($results{$role}{$_}) } sort keys %calls;
}

for my $rank (0 .. $#ROLES)
{
	my $role = $ROLES[$rank];

	$results{$role}{$_} = attempt($sessions{$role}, $calls{$_}) for keys %calls;
	my @allowed = grep { $declared{$_} && $RANK_OF_LEVEL{ $declared{$_} } <= $rank } sort keys %calls;
	is(names_where($role, sub { $_[0]{state} ne '42501' }), "@allowed", "$role may use what its level names, and nothing else");

	is( $node->query(<<~"SQL"), $MAY_INSERT{$role} // '', "$role can change no table but by these inserts, and pass nothing on");
		SELECT string_agg(name, ' ' ORDER BY name) FROM store_relations
		WHERE relkind IN ('v', 'r', 'f') AND has_any_column_privilege('$role', oid, 'INSERT');
		SELECT name FROM store_relations WHERE CASE relkind
			WHEN 'S' THEN has_sequence_privilege('$role', oid, 'USAGE, UPDATE, SELECT WITH GRANT OPTION')
				OR has_sequence_privilege('$role', oid, 'SELECT') <> ('$role' = 'admin')
			ELSE has_table_privilege('$role', oid, 'DELETE, TRUNCATE, TRIGGER')
				OR has_any_column_privilege('$role', oid, 'UPDATE, REFERENCES, SELECT WITH GRANT OPTION') END
		UNION ALL SELECT name FROM store_functions WHERE has_function_privilege('$role', oid, 'EXECUTE WITH GRANT OPTION')
		UNION ALL SELECT nspname FROM store_schemas WHERE has_schema_privilege('$role', oid, 'CREATE')
		SQL
}

# What follows does not trust the declarations.
is(names_where($_, sub { $_[0]{wrote} }), '', "$_ changes nothing") for qw(stranger monitor reader);
is( names_where('writer', sub { $_[0]{wrote} }),
	'ack append append_batch append_if append_streams cancel_timer close_stream extend_lease lock_state lock_stream '
	  . 'message_store.write_message nack receive save_snapshot set_timer',
	'what a writer can change');

like(names_where('reader', sub { $_[0]{output} =~ /classified/ }), qr/dead_letters events .*projections/,
	'a reader sees event data, in errors too');
is(names_where($_, sub { $_[0]{output} =~ /classified/ }), '', "$_ sees none") for qw(stranger monitor);

$node->query('ANALYZE');
is( $sessions{monitor}->query(<<~'SQL'), 0, "nor in PostgreSQL's statistics");
	SELECT count(*) FROM (
		SELECT s::text FROM pg_stats s WHERE schemaname = 'event_store'
		UNION ALL SELECT query FROM pg_stat_activity WHERE backend_type <> 'client backend') shown (line)
	WHERE line ~ 'classified'
	SQL

# An admin registers code, and a superuser's sessions and the workers run it.
$node->query(<<~'SQL');
	CREATE FUNCTION forbidden(e event) RETURNS void LANGUAGE sql SECURITY DEFINER BEGIN ATOMIC END;
	REVOKE ALL ON FUNCTION forbidden FROM PUBLIC;
	CREATE TABLE private (key text PRIMARY KEY);
	CREATE FUNCTION keep(s private, e event) RETURNS private LANGUAGE sql RETURN s
	SQL
my $admin = $sessions{admin};
is($admin->sqlstate(q{SELECT create_projection('a', handler => 'forbidden')}), '42501', 'an admin cannot borrow a function');
is($admin->sqlstate(q{SELECT create_projection('a', 'keep')}), '42501', 'or a table');
is($admin->sqlstate(q{SET event_store.reducer_timeout = '1h'}), '42501', "or change a superuser's settings");

$admin->query(<<~'SQL');
	CREATE FUNCTION who(s jsonb, e event) RETURNS jsonb LANGUAGE sql RETURN s || jsonb_build_object(current_user, 1);
	SELECT create_projection('who_' || mode, 'who', categories => '{probe}', mode => mode)
	FROM unnest('{async, inline, live}'::text[]) mode
	SQL
is( $node->query(<<~'SQL') =~ s/\A.*\n//sr, '{"admin": 1}', "an admin's code runs as that admin, whoever causes it to");
	SELECT append('probe-1', 'Met');
	SELECT wait_for('who_async');
	BEGIN; SELECT append('probe-1', 'Met'); SELECT catch_up('who_async'); COMMIT;
	SELECT a.state || i.state || state('who_live', 'probe-1') FROM who_async a, who_inline i
	SQL

done_testing();
