# The store in test/sample/, which uses every feature.
package EventStore::Test::Sample;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

use EventStore::Test qw(start_node);

our @EXPORT_OK = qw(start_sample fill_sample finish_sample run_sample_file report sample_calls attempt $SAMPLE_SETTINGS);

# Small batches let a rebuild fail halfway.
our $SAMPLE_SETTINGS = <<~'CONF';
	search_path = 'public, event_store'
	event_store.batch_size = 1000
	event_store.disposable = on
	jit = off
	CONF

sub script_of
{
	my (@patterns) = @_;
	return join "\n", '\encoding UTF8', map { "\\i $_" } map { glob "test/sample/$_.sql" } @patterns;
}

# Runs the file of that name, and then its namesakes in the features' folders.
sub run_sample_file
{
	my ($node, $name, %options) = @_;
	return $node->query(script_of($name, "*/$name"), %options);
}

# Returns once the workers have nothing left to do.
sub fill_sample
{
	my ($node) = @_;

	$node->query(script_of('store'));
	return finish_sample($node);
}

# The part of filling that follows test/sample/store.sql, and that 0.1.0 cannot run.
sub finish_sample
{
	my ($node) = @_;

	$node->query(script_of('*/store'));
	run_sample_file($node, 'report');
	$node->wait_for_query($_) for (
		q{SELECT every(status = 'failed') FROM projections WHERE on_error = 'stop'},
		q{SELECT next_recorded_at IS NULL FROM archive_policies},
		q{SELECT every(stream_count = 1) FROM stored_retention_policies},
		q{SELECT NOT EXISTS (TABLE outdated_statistics)},
		q{SELECT settled_position = head() FROM marker},
		q{SELECT min(position) >= (SELECT max(position) FROM events WHERE stream ^@ 'account') FROM snapshot_series},
		q{SELECT bool_and(position >= head()) AND EXISTS (TABLE time_marks) FROM indexes});

	# A worker would get there too, but rests between its rounds.
	$node->query('SELECT seal()');
	return;
}

# Takes the arguments of start_node.
sub start_sample
{
	my ($name, %options) = @_;
	my $node = start_node($name, %options, settings => $SAMPLE_SETTINGS . ($options{settings} // ''));

	fill_sample($node);
	return $node;
}

# The named parts of report.sql, as a hash for is_deeply.
sub report
{
	my ($node, $parts, %options) = @_;
	my $query = join ' UNION ALL ', map { "SELECT '$_: ' || item, value FROM report_of_$_" } @{$parts};

	return { map { /\A(.*)[|](.*)\z/ } split /\n/, $node->query($query, %options) };
}

# A query of each function, view and table, by its name. Loads calls.sql, so call it once.
sub sample_calls
{
	my ($node) = @_;

	run_sample_file($node, $_) for qw(arguments calls);
	return map { split /[|]/, $_, 2 } split /\n/, $node->query(<<~'SQL');
		SELECT name, sample_call(oid) FROM store_functions
		UNION ALL SELECT name, 'TABLE ' || (pg_identify_object('pg_class'::regclass, oid, 0)).identity
		FROM store_relations WHERE relkind IN ('v', 'r', 'f')
		SQL
}

# Runs a query and undoes it. Returns its "state", whether it "wrote" and its "output".
sub attempt
{
	my ($session, $query) = @_;
	my %result;

	@result{qw(state wrote output)} = split /[|]/,
	  $session->query("SELECT state, wrote::int, output FROM public.attempt(\$query\$$query\$query\$)"), 3;
	return \%result;
}

1;
