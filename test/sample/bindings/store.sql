-- A projection whose table has been written by hand, and the table of one that has been dropped.
SET ROLE admin;
SELECT create_projection(name, 'chain', categories => '{order}', mode => 'inline')
FROM unnest('{edited, dropped}'::text[]) name;
UPDATE edited SET version = 0;
SELECT drop_projection('dropped');
RESET ROLE;
