-- The projections of 029_generation_model.pl, and what must hold of them at every commit.
SELECT protect('Named', '{name}');

-- Odd and even revisions differ in their function, in their child rows and in their types.
CREATE TABLE teams (key text PRIMARY KEY, digest text NOT NULL DEFAULT '', members text[] NOT NULL DEFAULT '{}');
CREATE TABLE members (team text REFERENCES teams, member text, parity int NOT NULL, PRIMARY KEY (team, member));

CREATE FUNCTION step(s teams, e event, parity int) RETURNS teams RETURN ROW(
	s.key,
	-- The two agree on most rows, so that a merge has some to leave alone.
	left(md5(concat(s.digest, e.position, e.data->>'name', CASE WHEN s.key < 'team-3' THEN parity END)), 8),
	CASE e.type WHEN 'Joined' THEN array_remove(s.members, e.data->>'user') || (e.data->>'user')
		WHEN 'Left' THEN array_remove(s.members, e.data->>'user') ELSE s.members END)::teams;

CREATE FUNCTION reduce(s teams, e event, parity int) RETURNS teams LANGUAGE plpgsql AS $$
BEGIN
	PERFORM follow(e.data->>'user') WHERE e.type = 'Joined';
	PERFORM unfollow(e.data->>'user') WHERE e.type = 'Left';
	RETURN CASE e.type WHEN 'Deleted' THEN deleted(s) ELSE step(s, e, parity) END;
END $$;
CREATE FUNCTION reduce_0(s teams, e event) RETURNS teams RETURN reduce(s, e, 0);
CREATE FUNCTION reduce_1(s teams, e event) RETURNS teams RETURN reduce(s, e, 1);
CREATE FUNCTION members_0(t teams) RETURNS SETOF members LANGUAGE sql AS 'SELECT t.key, unnest(t.members), 0';
CREATE FUNCTION members_1(t teams) RETURNS SETOF members LANGUAGE sql AS 'SELECT t.key, unnest(t.members), 1';
CREATE FUNCTION types_of(parity int) RETURNS text[]
	RETURN '{Joined, Named, Deleted}'::text[] || CASE parity WHEN 0 THEN 'Left' ELSE 'Renamed' END;

CREATE FUNCTION define_teams(revision int, partitions int) RETURNS void
	RETURN create_projection('teams', 'reduce_' || revision % 2, categories => '{team}', follows => '{user}',
		types => types_of(revision % 2), children => ARRAY['members_' || revision % 2],
		revision => revision, partitions => partitions);

CREATE FUNCTION replay(team text, parity int, through bigint) RETURNS teams LANGUAGE plpgsql AS $$
DECLARE
	s teams;
	e event;
	earlier event;
	is_new bool;
BEGIN
	FOR e IN SELECT * FROM events WHERE position <= through AND type = ANY (types_of(parity))
		AND (stream = team OR stream ^@ 'user') ORDER BY position
	LOOP
		CONTINUE WHEN e.stream <> team AND (e.stream = ANY (s.members)) IS NOT TRUE;
		is_new := e.type = 'Joined' AND (e.data->>'user' = ANY (s.members)) IS NOT TRUE;
		s := CASE WHEN e.type <> 'Deleted' THEN
			step(ROW(team, coalesce(s.digest, ''), coalesce(s.members, '{}')), e, parity) END;
		CONTINUE WHEN NOT is_new;
		FOR earlier IN SELECT * FROM read_stream(e.data->>'user') WHERE position < e.position LOOP
			s := step(s, earlier, parity);
		END LOOP;
	END LOOP;
	RETURN s;
END $$;

-- A process manager, whose revisions differ in their function alone.
CREATE TABLE handled (position bigint, revision int);
CREATE FUNCTION handle_0(e event) RETURNS void LANGUAGE sql AS 'INSERT INTO handled VALUES (e.position, 0)';
CREATE FUNCTION handle_1(e event) RETURNS void LANGUAGE sql AS 'INSERT INTO handled VALUES (e.position, 1)';

-- A key stands where one of the serving generation's slots does, unless an erasure has set it back.
CREATE VIEW faults AS
WITH serving AS (
	SELECT id, revision % 2 AS parity FROM consumers JOIN projection_definitions ON consumer = id
	WHERE name = 'teams' AND replaces = 0
), place AS (
	SELECT DISTINCT unnest(ahead || position) AS position FROM checkpoints, serving WHERE consumer = id
), team AS MATERIALIZED (
	SELECT stream AS key, parity FROM streams, serving WHERE category = 'team'
		AND NOT EXISTS (SELECT FROM parked_keys WHERE consumer = id AND key = stream)
)
SELECT 'the row of ' || key AS fault FROM team LEFT JOIN teams t USING (key)
WHERE NOT EXISTS (SELECT FROM place WHERE (replay(key, parity, position)).digest IS NOT DISTINCT FROM t.digest)
UNION ALL
SELECT 'the children of ' || key FROM team LEFT JOIN teams t USING (key)
WHERE ARRAY(SELECT member || parity FROM unnest(t.members) member ORDER BY 1) <>
	ARRAY(SELECT member || m.parity FROM members m WHERE m.team = key ORDER BY 1)
UNION ALL
SELECT 'handled twice: ' || position FROM handled GROUP BY position HAVING count(*) > 1;
