-- name: forgive_scans
-- A scan that died has nothing left to do once a later one of the same registries has finished.
DELETE FROM {schema}.procrastinate_jobs
WHERE task_name = 'scan' AND status = 'failed' AND (args ->> 'every_seconds')::float = %(every_seconds)s;
