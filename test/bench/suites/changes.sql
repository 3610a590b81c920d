-- For changes.pl.
SET search_path = public, event_store;

CREATE TABLE sums (id text PRIMARY KEY, n int NOT NULL DEFAULT 0, revision int);
CREATE TABLE running AS SELECT true AS is_on, 0::float8 AS longest_append_ms;
CREATE TABLE delays (revision int, ms float8);

-- Each revision gives other rows for the first so many keys. No two follow each other with fewer.
CREATE FUNCTION define_sums(revision int, changed_rows int, mode text = 'async') RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE FUNCTION sum_%1$s(s sums, e event) RETURNS sums'
		' RETURN ROW(s.id, s.n + 1, CASE WHEN s.id COLLATE "C" < %2$L THEN %1$s END)::sums',
		revision, 'key-' || lpad(changed_rows::text, 8, '0'));
	PERFORM create_projection('sums', 'sum_' || revision, revision => revision, mode => mode);
END $$;

CREATE PROCEDURE fill(keys int, events_each int) LANGUAGE plpgsql AS $$
BEGIN
	FOR first_key IN 0..keys - 1 BY 10000 LOOP
		INSERT INTO events (stream, type, data)
		SELECT 'key-' || lpad(k::text, 8, '0'), 'T', jsonb_build_object('n', i)
		FROM generate_series(1, events_each) i, generate_series(first_key, least(first_key + 10000, keys) - 1) k;
		COMMIT;
	END LOOP;
END $$;

-- A thousand a second, catching up after any wait.
CREATE PROCEDURE append_steadily(keys int) LANGUAGE plpgsql AS $$
DECLARE
	due timestamptz := clock_timestamp();
	started timestamptz;
	longest interval := '0';
BEGIN
	WHILE is_on FROM running LOOP
		COMMIT;
		PERFORM pg_sleep_until(due);
		due := due + '1 ms';
		started := clock_timestamp();
		PERFORM append('key-' || lpad(floor(random() * keys)::text, 8, '0'), 'T');
		COMMIT;
		longest := greatest(longest, clock_timestamp() - started);
	END LOOP;
	UPDATE running SET longest_append_ms = 1000 * extract(epoch FROM longest);
END $$;

CREATE PROCEDURE probe() LANGUAGE plpgsql AS $$
DECLARE
	committed timestamptz;
	ms float8;
BEGIN
	WHILE is_on FROM running LOOP
		PERFORM pg_sleep(0.01), append('probe-1', 'T');
		COMMIT;
		committed := clock_timestamp();
		PERFORM wait_for('sums', '1h', key => 'probe-1');
		ms := 1000 * extract(epoch FROM clock_timestamp() - committed);
		INSERT INTO delays SELECT min(revision), ms FROM projection_definitions;
		COMMIT;
	END LOOP;
END $$;

CREATE TABLE orders (id text PRIMARY KEY, items jsonb NOT NULL DEFAULT '{}');
CREATE TABLE order_lines (id text REFERENCES orders, sku text, quantity int NOT NULL, PRIMARY KEY (id, sku));

CREATE PROCEDURE place_orders(count int, lines_per_event int) LANGUAGE sql AS $$
	INSERT INTO events (stream, type, data)
	SELECT 'order-' || o, 'Added', jsonb_object_agg('sku-' || line, 1 + (o + line) % 3)
	FROM generate_series(1, count) o, generate_series(0, 4) line
	GROUP BY o, line / lines_per_event ORDER BY o, line / lines_per_event
$$;

CREATE FUNCTION add_lines(s orders, e event) RETURNS orders RETURN ROW(s.id, s.items || e.data)::orders;
CREATE FUNCTION lines_of(o orders) RETURNS SETOF order_lines LANGUAGE sql
	BEGIN ATOMIC SELECT o.id, key, value::int FROM jsonb_each_text(o.items); END;

CREATE FUNCTION handle_lines(e event) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	INSERT INTO orders VALUES (e.stream, e.data) ON CONFLICT (id) DO UPDATE SET items = orders.items || e.data;
	INSERT INTO order_lines SELECT e.stream, key, value::int FROM jsonb_each_text(e.data)
	ON CONFLICT (id, sku) DO UPDATE SET quantity = excluded.quantity;
END $$;
