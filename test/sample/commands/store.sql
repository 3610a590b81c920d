-- Timers that only settle reaches. One holds protected values, and one will be called off.
SELECT set_timer('visit-1', 'first', '2200-01-01Z', 'Joined', '{"name": "classified name"}', '{"by": "classified"}',
	tags => '{classified:1}');
SELECT set_timer('visit-1', 'second', '2200-01-02Z', 'Met', '{"note": "classified é"}', unless => '{Joined}');
SELECT set_timer('visit-2', 'pending', '2300-01-01Z', 'Joined', '{"name": "classified name"}');
