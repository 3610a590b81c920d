SET ROLE acme;
SELECT append('lead-1@acme', 'Met', jsonb_build_object('classified', (SELECT count(*) FROM events)));
RESET ROLE;
