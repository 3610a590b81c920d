SELECT append('parcel-1', 'Posted', '{"to": {"city": "Köln"}}', metadata => '{"correlation_id": "trip"}',
	id => md5('posted')::uuid, tags => '{parcel:1}');
SELECT create_index('city', 'data.to.city', categories => '{parcel}');
SELECT create_index('correlation', 'metadata.correlation_id');
SELECT archive(categories => '{parcel}');
