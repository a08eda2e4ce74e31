-- name: forgive_scans
-- A scan that died has nothing left to do once a later one of the same registries has finished.
DELETE FROM {schema}.procrastinate_jobs
WHERE task_name = 'scan' AND status = 'failed' AND (args ->> 'every_seconds')::float = %(every_seconds)s;

-- name: resting
-- Half an interval of slack, because a scan starts a moment after it was due. What could not be checked never rests.
SELECT code FROM {schema}.registries
WHERE fully_checked AND every > %(every)s AND scanned_at + every - %(every)s / 2 > now();

-- name: unfiled
SELECT coalesce_key, unfiled FROM {schema}.findings WHERE holds AND unfiled IS NOT NULL ORDER BY coalesce_key;
