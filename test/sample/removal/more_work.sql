SET ROLE admin;
SELECT truncate_stream('sensor-1', 4), forget('ping-1', everywhere => true), rebuild('sensors');
SELECT wait_for('sensors');
RESET ROLE;
