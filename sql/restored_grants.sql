-- The grants in an older version's dump. test/t/120_upgrade.pl restores a real one.
CREATE EXTENSION event_store;
CREATE ROLE regress_old_writer;
CREATE ROLE regress_narrow;

-- Both roles get their grants before the write level gains a function.
SELECT event_store.grant_access('regress_old_writer', 'write');
GRANT EXECUTE ON FUNCTION event_store.append TO regress_narrow;
CREATE FUNCTION event_store.newcomer() RETURNS int RETURN 1;
REVOKE ALL ON FUNCTION event_store.newcomer FROM PUBLIC;
ALTER EXTENSION event_store ADD FUNCTION event_store.newcomer;
INSERT INTO event_store.required_levels VALUES ('write', 'EXECUTE', '{newcomer}');
CREATE TEMP VIEW holders AS
SELECT role, has_function_privilege(role, 'event_store.newcomer()', 'EXECUTE') AS newcomer,
	has_function_privilege(role, 'event_store.pause'::regproc, 'EXECUTE') AS pause
FROM unnest('{public, regress_narrow, regress_old_writer}'::name[]) role;

-- Outside a restore, a grant means just what it says.
GRANT ALL ON FUNCTION event_store.pause(point) TO regress_narrow;
GRANT SELECT ON event_store.gone TO regress_narrow;
GRANT ALL ON FUNCTION event_store.uuid_or_null TO regress_old_writer;
TABLE holders;

-- A dump of this version brings a row with it, and says all that there is to say.
SET check_function_bodies = off;
BEGIN;
INSERT INTO event_store.dump_formats TABLE event_store.dump_formats;
GRANT ALL ON FUNCTION event_store.uuid_or_null TO regress_old_writer;
TABLE holders;
ROLLBACK;

-- An older one may have other signatures and objects, and its levels are completed.
GRANT ALL ON FUNCTION event_store.pause(point) TO regress_narrow;
GRANT ALL ON FUNCTION event_store.gone(event_store.gone) TO regress_narrow;
GRANT SELECT ON event_store.gone TO regress_narrow;
GRANT ALL ON FUNCTION event_store.uuid_or_null TO regress_narrow, regress_old_writer;
TABLE holders;

-- Other schemas get no such help, and neither does a role that may not grant.
GRANT ALL ON FUNCTION pg_catalog.now(point) TO regress_narrow;
SET ROLE regress_old_writer;
GRANT ALL ON FUNCTION event_store.pause(point) TO regress_old_writer;
RESET ROLE;

DROP VIEW holders;
DROP EXTENSION event_store;
DROP SCHEMA event_store;
DROP ROLE regress_old_writer, regress_narrow;
