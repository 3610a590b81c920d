-- Printing a huge value takes long, however little of it is kept, so a list gives only its size.
SELECT position, version, type, recorded_at, tags, bytes,
	CASE WHEN bytes <= 200000 THEN left(data::text, 1500) END AS data,
	CASE WHEN bytes <= 200000 THEN length(data::text) > 1500 ELSE true END AS is_cut
FROM event_store.read_stream(:'name', :'oldest', :'newest', max_count => 100, backward => true),
	event_store.printed_size(data) bytes
