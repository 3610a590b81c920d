-- A truncated category under a reducer of each kind, a redaction, and a protection that came late.
SET ROLE admin;
SELECT create_projection('sensors', 'chain', categories => '{sensor}'),
	create_projection('sensor_notes', 'chain', categories => '{sensor}', key => 'note_of'),
	set_retention('sensor', max_count => 100), set_retention('ping', max_count => 100, sealed => false);
SELECT append('sensor-1', 'Read', jsonb_build_object('note', 'classified é' || n / 3, 'by', 'classified name')),
	append('ping-1', 'Pinged', '{"by": "classified name"}')
FROM generate_series(1, 6) n;
SELECT wait_for('sensors'), wait_for('sensor_notes');
SELECT truncate_stream('sensor-1', 3), truncate_stream('ping-1', 2);
SELECT redact(position, '{data.by}') FROM read_stream('sensor-1', from_version => 6);
SELECT protect('Pinged', '{by}');
SELECT wait_for('sensors'), wait_for('sensor_notes');
RESET ROLE;
