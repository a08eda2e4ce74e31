-- name: is_standby
SELECT pg_is_in_recovery();

-- name: primary_position
SELECT pg_current_wal_flush_lsn()::text,
       ARRAY(SELECT slot_name::text FROM pg_replication_slots WHERE slot_type = 'logical')
WHERE NOT pg_is_in_recovery();

-- name: target
SELECT greatest(pg_last_wal_receive_lsn(), $1::pg_lsn)::text;

-- name: progress
-- A role without pg_read_all_stats sees that a WAL receiver runs, but not its status.
SELECT NOT pg_is_in_recovery(),
       EXISTS (SELECT FROM pg_stat_wal_receiver WHERE coalesce(status, 'streaming') = 'streaming'),
       coalesce($1::pg_lsn - pg_last_wal_replay_lsn(), 0)::bigint,
       now() - pg_last_xact_replay_timestamp();

-- name: subscriptions
SELECT s.subname::text FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid
WHERE d.datname = current_database() ORDER BY 1;

-- name: subscription_problems
-- A publisher with nothing to send still answers within half of wal_receiver_timeout, which is a minute by default.
-- The publisher's own position ($1) is known only where the store is on a server that has the subscription's slot.
SELECT s.subname::text, CASE
    WHEN NOT s.subenabled THEN 'is disabled'
    WHEN worker.received_lsn IS NULL THEN 'is stopped; the server''s log says why'
    WHEN EXISTS (SELECT FROM pg_subscription_rel WHERE srsubid = s.oid AND srsubstate NOT IN ('r', 's'))
        THEN 'is behind: it is still copying tables'
    WHEN EXISTS (SELECT FROM pg_locks l JOIN pg_stat_subscription w USING (pid) WHERE w.subid = s.oid AND NOT l.granted)
        THEN 'is behind: it waits for a lock'
    WHEN s.subslotname = ANY ($2::text[]) AND worker.received_lsn < $1::pg_lsn
        THEN 'is behind by ' || pg_size_pretty($1::pg_lsn - worker.received_lsn) || ' of WAL'
    WHEN worker.last_msg_send_time < now() - interval '15s' - greatest(current_setting('wal_receiver_timeout')::interval, '1min') / 2
        THEN 'is behind: the newest message that it has read is '
             || date_trunc('second', now() - worker.last_msg_send_time) || ' old'
    END
FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid
LEFT JOIN LATERAL (
    SELECT * FROM pg_stat_subscription WHERE subid = s.oid AND relid IS NULL ORDER BY received_lsn DESC NULLS LAST LIMIT 1
) AS worker ON true
WHERE d.datname = current_database() ORDER BY 1;

-- name: new_transaction
SELECT pg_current_xact_id()::text;

-- name: flushed_transaction
-- A commit is sent to the standby at once only if it has logged something, such as an empty message.
SELECT pg_current_xact_id()::text, set_config('synchronous_commit', 'local', true), pg_logical_emit_message(true, 'stocktake', '');

-- name: has_passed
SELECT pg_snapshot_xmax(pg_current_snapshot()) > $1::xid8;

-- name: committed
SELECT id, pg_xact_status(id::xid8) = 'committed' FROM unnest($1::text[]) AS id;
