SELECT append('parcel-1', 'Returned', '{"to": {"city": "Köln"}}', metadata => '{"correlation_id": "trip"}');
SELECT create_index('weight', 'data.weight');
