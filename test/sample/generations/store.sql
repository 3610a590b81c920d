-- A projection with a child table, whose second revision has stopped halfway while the first serves.
SET ROLE admin;
CREATE TABLE rosters (team text PRIMARY KEY, notes text[] NOT NULL DEFAULT '{}');
CREATE TABLE roster_notes (team text REFERENCES rosters, note text, PRIMARY KEY (team, note));
CREATE FUNCTION roster(s rosters, e event) RETURNS rosters RETURN ROW(s.team, s.notes || (e.data->>'note'))::rosters;
CREATE FUNCTION last_on_roster(s rosters, e event) RETURNS rosters LANGUAGE sql
	BEGIN ATOMIC SELECT trip('rosters', e); SELECT s.team, ARRAY[e.data->>'note']; END;
CREATE FUNCTION notes_of_roster(r rosters) RETURNS SETOF roster_notes LANGUAGE sql
	BEGIN ATOMIC SELECT DISTINCT r.team, n FROM unnest(r.notes) n WHERE n IS NOT NULL; END;

SELECT create_projection('rosters', 'roster', categories => '{team}', children => '{notes_of_roster}');
SELECT wait_for('rosters');
INSERT INTO faults VALUES ('rosters', 'team-2', 3, '22000');
SELECT create_projection('rosters', 'last_on_roster', categories => '{team}', children => '{notes_of_roster}',
	revision => 2, on_error => 'stop');
DO $$ BEGIN PERFORM wait_for('rosters'); EXCEPTION WHEN SQLSTATE 'VE007' THEN END $$;
RESET ROLE;
