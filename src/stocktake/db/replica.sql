-- name: is_replica
SELECT pg_is_in_recovery();

-- name: primary_position
SELECT system_identifier, pg_current_wal_flush_lsn()::text FROM pg_control_system() WHERE NOT pg_is_in_recovery();

-- name: target
-- The store's position counts only if the store is on this standby's primary.
SELECT greatest(pg_last_wal_receive_lsn(), CASE WHEN system_identifier = $1::bigint THEN $2::pg_lsn END)::text
FROM pg_control_system();

-- name: progress
-- A role without pg_read_all_stats sees that a WAL receiver runs, but not its status.
SELECT NOT pg_is_in_recovery(),
       EXISTS (SELECT FROM pg_stat_wal_receiver WHERE coalesce(status, 'streaming') = 'streaming'),
       coalesce($1::pg_lsn - pg_last_wal_replay_lsn(), 0)::bigint,
       now() - pg_last_xact_replay_timestamp();
