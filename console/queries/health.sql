-- The advice ends with the command.
SELECT severity, subject, problem, left(advice, -length(command) - 1) AS advice, command FROM event_store.health()
