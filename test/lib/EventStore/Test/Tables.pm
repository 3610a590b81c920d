# Projections into tables of a test's own making, each from the category of the table's name.
package EventStore::Test::Tables;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);

our @EXPORT_OK = qw(project apply);

# The reducer runs the statement on the row "s". Returns the SQLSTATE.
sub project
{
	my ($session, $table, $statement) = @_;

	return $session->sqlstate(<<~"SQL");
		CREATE FUNCTION fold_$table(s $table, e event) RETURNS $table LANGUAGE plpgsql
			AS \$\$ BEGIN $statement; RETURN s; END \$\$;
		SELECT create_projection('$table', reducer => 'fold_$table', categories => '{$table}');
		SQL
}

# The events are applied in one batch.
sub apply
{
	my ($session, $table, @keys) = @_;

	return $session->query(<<~"SQL");
		INSERT INTO events (stream, type) SELECT '$table-' || unnest('{@{[ join ',', @keys ]}}'::int[]), 'T';
		SELECT wait_for('$table', allow_parked => true);
		SQL
}

1;
