-- A bank. Commands refuse overdrafts, while balances and statements are kept in the background.
-- Run it in a database that has the extension, or with: make psql <examples/bank.sql

\set ON_ERROR_STOP on

CREATE FUNCTION change_of(e event_store.event) RETURNS numeric LANGUAGE sql
  RETURN (e.data->>'amount')::numeric * CASE e.type WHEN 'Deposited' THEN 1 WHEN 'Withdrawn' THEN -1 END;

-- One reducer both keeps this table and gives commands their state.
CREATE TABLE balances (account text PRIMARY KEY, balance numeric NOT NULL DEFAULT 0);

CREATE FUNCTION balance(s balances, e event_store.event) RETURNS balances LANGUAGE sql
  RETURN ROW(s.account, s.balance + change_of(e))::balances;

SELECT event_store.create_projection('balances', reducer => 'balance',
  categories => '{account}', types => '{Deposited,Withdrawn}');

-- One row for each event is a job for a handler. Its reset lets it be rebuilt.
CREATE TABLE statement_lines (
  account text, line bigint, reason text, amount numeric NOT NULL, PRIMARY KEY (account, line));

CREATE FUNCTION add_line(e event_store.event) RETURNS void LANGUAGE sql BEGIN ATOMIC
  INSERT INTO statement_lines VALUES (e.stream, e.version, e.data->>'reason', change_of(e));
END;

CREATE FUNCTION clear_lines() RETURNS void LANGUAGE sql BEGIN ATOMIC
  DELETE FROM statement_lines;
END;

SELECT event_store.create_projection('statements', handler => 'add_line', reset => 'clear_lines',
  categories => '{account}', types => '{Deposited,Withdrawn}');

-- Takes the account, decides and appends, all in one round trip. It returns the new balance.
CREATE FUNCTION withdraw(account text, amount numeric, reason text = 'cash') RETURNS numeric
LANGUAGE plpgsql AS $$
DECLARE
  balance constant numeric := coalesce((event_store.lock_state('balances', account)->>'balance')::numeric, 0);
BEGIN
  IF amount > 0 IS NOT TRUE THEN RAISE 'the amount must be positive'; END IF;
  IF amount > balance THEN RAISE 'only % left', balance; END IF;
  PERFORM event_store.append(account, 'Withdrawn', jsonb_build_object('amount', amount, 'reason', reason));
  RETURN balance - amount;
END $$;

-- Both events or neither. The accounts are locked in order of name, so opposite transfers do not deadlock.
CREATE PROCEDURE transfer(payer text, payee text, amount numeric) LANGUAGE plpgsql AS $$
BEGIN
  PERFORM event_store.lock_stream(account) FROM unnest(ARRAY[payer, payee]) account ORDER BY account COLLATE "C";
  PERFORM withdraw(payer, amount, 'to ' || payee);
  PERFORM event_store.append(payee, 'Deposited', jsonb_build_object('amount', amount, 'reason', 'from ' || payer));
END $$;

SELECT event_store.append('account-1', 'Deposited', '{"amount": 100, "reason": "cash"}');
CALL transfer('account-1', 'account-2', 70);

DO $$
BEGIN
  CALL transfer('account-1', 'account-2', 70);
EXCEPTION WHEN raise_exception THEN
  RAISE NOTICE 'the second transfer is refused';
END $$;

SELECT event_store.wait_for('balances');
SELECT * FROM balances ORDER BY account;

SELECT event_store.wait_for('statements');
SELECT * FROM statement_lines ORDER BY account, line;
