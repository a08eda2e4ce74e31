-- name: note_openings
-- Every opening starts out muted. A first one has never been told, so the next statement tells it at once.
INSERT INTO {schema}.last_told (finding_id, told_at, muted)
SELECT finding_id, '-infinity', true FROM {schema}.events WHERE scan_id = %(scan)s AND event_type = 'issue_opened'
ON CONFLICT (finding_id) DO UPDATE SET muted = true;

-- name: note_unheard
-- An issue that opened before there was anyone to tell has grown once it is twice what it opened with.
INSERT INTO {schema}.last_told (finding_id, told_at, muted, believed_open, told_count, told_severity)
SELECT id, '-infinity', false, true, coalesce(opening.unit_count, f.unit_count), f.severity
FROM {schema}.findings f LEFT JOIN LATERAL (
    SELECT unit_count FROM {schema}.events WHERE finding_id = f.id AND event_type = 'issue_opened'
    ORDER BY id DESC LIMIT 1) opening ON true
WHERE holds AND unfiled IS NULL AND NOT EXISTS (SELECT FROM {schema}.last_told WHERE finding_id = f.id);

-- name: news
-- Each issue that has news, with the kind of news. What is worse than people last heard is told at once. Any other
-- reopening waits until a day after its last opening was told. A resolution is not told if it is the last thing that they heard.
WITH compared AS (
    SELECT f.*, m.muted, m.believed_open, m.told_at, m.told_count,
           f.holds AND f.archived_count IS NULL AND f.unfiled IS NULL AS is_open,
           f.unit_count >= 2 * m.told_count AS has_doubled,
           array_position(%(severities)s::text[], f.severity) > array_position(%(severities)s::text[], m.told_severity) AS is_graver,
           ARRAY(SELECT event_type FROM {schema}.events WHERE finding_id = f.id AND scan_id = %(scan)s) AS events
    FROM {schema}.findings f LEFT JOIN {schema}.last_told m ON m.finding_id = f.id
    WHERE f.holds OR f.id IN (SELECT finding_id FROM {schema}.events WHERE scan_id = %(scan)s)
), news AS (
    SELECT *, CASE
        WHEN 'issue_resolved' = ANY (events) THEN CASE WHEN believed_open IS NOT FALSE THEN 'resolved' END
        WHEN NOT is_open THEN NULL
        WHEN 'count_integrity.escalated' = ANY (events) THEN 'escalated'
        WHEN muted THEN CASE WHEN told_at <= now() - %(quiet)s OR has_doubled OR is_graver THEN 'opened' END
        WHEN has_doubled THEN 'grown'
        WHEN is_graver THEN 'escalated' END AS change
    FROM compared
), noted AS (
    UPDATE {schema}.last_told m
    SET muted = false, believed_open = news.change <> 'resolved', told_count = news.unit_count,
        told_severity = news.severity, told_at = CASE WHEN news.change = 'opened' THEN now() ELSE m.told_at END
    FROM news WHERE news.id = m.finding_id AND news.change IS NOT NULL
)
INSERT INTO {schema}.digest_items (
    scan_id, coalesce_key, change, condition, severity, summary, next_action, unit_count, earlier_count,
    names_units)
SELECT %(scan)s, coalesce_key, change, condition, severity, summary, next_action, unit_count,
       CASE WHEN change = 'grown' THEN told_count END,
       CASE WHEN holds THEN units_kept > 0 ELSE coalesce((
           SELECT names_units FROM {schema}.digest_items earlier WHERE earlier.coalesce_key = news.coalesce_key
           ORDER BY scan_id DESC LIMIT 1), condition <> 'unverifiable') END
FROM news WHERE change IS NOT NULL;

-- name: destinations
SELECT name, min_severity FROM {schema}.subscribers WHERE kind = 'notify' ORDER BY name;

-- name: items
SELECT coalesce_key, change, condition, severity, summary, next_action, unit_count, scan.finished_at, earlier_count,
       names_units
FROM {schema}.digest_items item JOIN {schema}.scans scan ON scan.id = scan_id
WHERE scan_id = %(scan)s AND severity = ANY (%(severities)s) ORDER BY coalesce_key;
