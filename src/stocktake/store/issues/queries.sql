-- name: has_scans
SELECT EXISTS (SELECT FROM {schema}.scans);

-- name: results
-- A rollup's own row says nothing that its children do not.
SELECT code, scanned_at, stale_after, fully_checked FROM {schema}.registries WHERE model <> 'rollup'
UNION ALL
SELECT NULL, scanned_at, stale_after, true FROM {schema}.site_checks;

-- name: last_scan
SELECT id, started_at, finished_at, complete, now() - finished_at AS age, covered_everything, oldest_result_age
FROM (SELECT * FROM {schema}.scans ORDER BY id DESC LIMIT 1) scan, LATERAL (
    SELECT coalesce(bool_and(coalesce(scanned_at >= scan.started_at, false)), true) AS covered_everything,
           now() - min(scanned_at) AS oldest_result_age
    FROM ({results}) result
) results;

-- name: obstacles
SELECT coalesce_key, condition, scope, summary, unfiled, units_kept > 0 AS names_units FROM {schema}.flagged_findings
WHERE condition = 'unverifiable' OR unfiled IS NOT NULL ORDER BY urgency, scope;

-- name: taken_off_the_list
SELECT coalesce_key FROM {schema}.findings f
WHERE holds AND rechecked AND unfiled IS NULL AND NOT EXISTS (
    SELECT FROM {issues} i WHERE i.source = {source} AND i.coalesce_key = f.issue_key
      AND coalesce(lower(i.status::text), '') NOT IN ('resolved', 'closed') OFFSET 0)
ORDER BY urgency, scope;

-- name: doubted
-- A registry without a table or without any check has an issue of its own, and nothing is unknown about it.
SELECT code, now() - scanned_at AS age, coalesce(scanned_at + stale_after < now(), false) AS is_stale,
       EXISTS (SELECT FROM {schema}.scans WHERE finished_at + stale_after >= now()) AND EXISTS (
           SELECT FROM {schema}.findings WHERE holds AND coalesce_key = 'unverifiable:watched-database'
       ) AS is_out_of_reach
FROM ({results}) result
WHERE scanned_at IS NULL OR scanned_at + stale_after < now()
   OR (NOT fully_checked AND code NOT IN (
       SELECT scope FROM {schema}.findings WHERE holds AND condition IN ('missing_table', 'unmonitored')))
ORDER BY code;

-- name: why_unrecorded
SELECT reason FROM {schema}.unrecorded_scopes ORDER BY scan_id DESC LIMIT 1;

-- name: archive
WITH noted AS (
    UPDATE {schema}.findings
    SET archived_count = unit_count,
        archived_until = coalesce(%(until)s, CASE WHEN archived_until > now() THEN archived_until END)
    WHERE id = %(id)s AND coalesce(%(until)s::timestamptz > now(), true)
    RETURNING issue_key
)
UPDATE {issues} SET status = 'archived' WHERE source = {source} AND coalesce_key = (SELECT issue_key FROM noted);

-- name: unarchive
WITH noted AS (
    UPDATE {schema}.findings SET archived_count = NULL, archived_until = NULL WHERE id = %(id)s RETURNING issue_key
)
UPDATE {issues} SET status = 'open' WHERE source = {source} AND coalesce_key = (SELECT issue_key FROM noted);

-- name: last_decision
SELECT * FROM (
    SELECT actor, note, created_at FROM {schema}.events
    WHERE finding_id = %(id)s AND event_type IN ('issue_opened', 'issue_resolved', 'issue_archived')
    ORDER BY id DESC LIMIT 1) last
WHERE actor IS NOT NULL;

-- name: ratify
UPDATE {schema}.definitions SET ratified_by = %(by)s, ratified_at = now()
WHERE condition = %(condition)s AND ratified_at IS NULL;

-- name: definition
SELECT condition, status, ratified_by, ratified_at FROM {schema}.definitions WHERE condition = %(condition)s;

-- name: codes
SELECT code FROM {schema}.registries;

-- name: pin
INSERT INTO {schema}.pins (code) VALUES (%(code)s) ON CONFLICT (code) WHERE removed_at IS NULL DO NOTHING RETURNING id;

-- name: unpin
UPDATE {schema}.pins SET removed_at = now() WHERE code = %(code)s AND removed_at IS NULL RETURNING id;

-- name: find_pin
SELECT id, code, pinned_at, removed_at FROM {schema}.pins WHERE id::text = %(id)s;

-- name: timeline
-- Changes that follow one another have the same number of other events before them.
WITH numbered AS (
    SELECT id, created_at, unit_count, event_type = 'count_integrity.changed' AS is_change,
           count(*) FILTER (WHERE event_type <> 'count_integrity.changed') OVER (ORDER BY id) AS others
    FROM {schema}.events WHERE finding_id = %(finding)s
), runs AS (
    SELECT max(id) AS id, count(*) AS times, min(created_at) AS since, max(unit_count) AS highest_count
    FROM numbered GROUP BY others, is_change
)
SELECT event_type, times, since, created_at AS at, unit_count AS count, highest_count, severity, actor, note
FROM runs JOIN {schema}.events USING (id) ORDER BY id DESC;

-- name: record_worst
-- A stored count that is 65,000 behind is one unit, so the figures have a say too. Where a check could not finish and
-- found nothing, nothing is known, and a zero would pass for clean.
WITH units AS (
    SELECT registry_code AS code, sum(unit_count) AS count FROM {schema}.findings
    WHERE holds AND is_mismatch GROUP BY registry_code
), measured AS (
    SELECT r.code, r.fully_checked, greatest(
               sum(units.count), r.orphan + r.phantom,
               abs((r.details #>> '{{gap_parts,stored_count_less_rows}}')::bigint)) AS wrong
    FROM {schema}.registries r CROSS JOIN unnest(r.leaves || r.code) AS part (code)
    LEFT JOIN units ON units.code = part.code
    WHERE r.scanned_at = %(started_at)s GROUP BY r.code
)
UPDATE {schema}.registry_history h SET worst = m.wrong FROM measured m
WHERE h.code = m.code AND h.hour = date_trunc('hour', %(started_at)s::timestamptz, 'UTC')
  AND (m.wrong > 0 OR m.fully_checked) AND m.wrong > coalesce(h.worst, -1);

-- name: worst_by_day
SELECT code, array_agg(worst ORDER BY until) AS trend FROM {periods} GROUP BY code;

-- name: history
SELECT until, period.worst, counted, actual, orphan, phantom, counted - actual AS gap
FROM {periods} LEFT JOIN {schema}.registry_history last ON last.code = wanted.code AND last.hour = period.last_hour
ORDER BY until;

-- name: finding
-- Every statement on the issue table names Stocktake's source, so no other source's row is ever touched.
SELECT holds, units_kept, digest, details_digest, severity, escalated, archived_count,
       archived_until <= now() AS archive_expired, opened_at + %(escalate_after)s <= now() AS overdue
FROM {schema}.findings WHERE coalesce_key = %(coalesce_key)s;

-- name: issue
-- The row lock keeps another writer from closing the issue between this read and the update.
SELECT id::text, coalesce_key::text AS issue_key, lower(status::text) AS status, {is_anothers} AS is_anothers,
       coalesce(reopen_count, 0) = 0 AND first_seen_at + %(escalate_after)s <= now() AS overdue
FROM {issues} WHERE source = {source} AND coalesce_key IN (%(plain)s, %(marked)s)
ORDER BY coalesce_key = %(marked)s DESC FOR NO KEY UPDATE;

-- name: lock_table
SELECT pg_advisory_xact_lock(hashtextextended(%(name)s, 0));

-- name: has_old_unit
SELECT EXISTS (
    SELECT FROM {schema}.issue_units
    WHERE finding_id = %(id)s AND (wrong_since IS NULL OR wrong_since + %(escalate_after)s <= now()));

-- name: remember
INSERT INTO {schema}.findings (
    coalesce_key, issue_key, condition, entity_type, scope, is_mismatch, urgency, holds, rechecked, summary,
    next_action, evidence, unit_count, units_kept, digest, details_digest, registry_code, severity)
VALUES (%(coalesce_key)s, %(issue_key)s, %(condition)s, %(entity_type)s, %(scope)s, %(is_mismatch)s, %(urgency)s,
        true, true, %(summary)s, %(next_action)s, %(evidence)s, %(unit_count)s, %(units_kept)s, %(digest)s,
        %(details_digest)s, %(registry_code)s, %(severity)s)
ON CONFLICT (coalesce_key) DO UPDATE SET
    issue_key = excluded.issue_key, entity_type = excluded.entity_type, urgency = excluded.urgency, holds = true,
    rechecked = true, summary = excluded.summary, next_action = excluded.next_action, evidence = excluded.evidence,
    unit_count = excluded.unit_count, units_kept = excluded.units_kept, digest = excluded.digest,
    details_digest = excluded.details_digest, registry_code = excluded.registry_code, unfiled = NULL
RETURNING id;

-- name: restart
UPDATE {schema}.findings
SET opened_at = now(), severity = %(severity)s, escalated = false, archived_count = NULL, archived_until = NULL
WHERE coalesce_key = %(coalesce_key)s;

-- name: unfiled
UPDATE {schema}.findings SET unfiled = %(reason)s WHERE coalesce_key = %(coalesce_key)s;

-- name: forget_archiving
UPDATE {schema}.findings SET archived_count = NULL, archived_until = NULL WHERE coalesce_key = %(coalesce_key)s;

-- name: seen
UPDATE {issues}
SET occurrence_count = coalesce(occurrence_count, 0) + 1, last_seen_at = now(), title = %(title)s,
    violation_hash = %(violation_hash)s, evidence_snapshot = %(evidence_snapshot)s
WHERE source = {source} AND coalesce_key = %(issue_key)s;

-- name: reopen
UPDATE {issues} SET status = 'open', severity = %(word)s, reopen_count = coalesce(reopen_count, 0) + 1
WHERE source = {source} AND coalesce_key = %(issue_key)s;

-- name: set_severity
WITH noted AS (
    UPDATE {schema}.findings SET severity = %(severity)s, escalated = %(escalated)s WHERE coalesce_key = %(coalesce_key)s
)
UPDATE {issues} SET severity = %(word)s WHERE source = {source} AND coalesce_key = %(issue_key)s;

-- name: unsettled
-- An adopted table may hold open rows of Stocktake's from before this schema was made. They have no finding yet.
SELECT f.id, coalesce(f.coalesce_key, i.coalesce_key) AS coalesce_key, coalesce(f.issue_key, i.coalesce_key) AS issue_key,
       f.condition, f.entity_type, f.registry_code, f.severity, coalesce(f.holds, false) AS holds,
       coalesce(f.scope, substr(i.coalesce_key, strpos(i.coalesce_key, ':') + 1)) AS scope
FROM {schema}.findings f
FULL JOIN (
    SELECT coalesce_key::text FROM {issues}
    WHERE source = {source} AND status = 'open' AND coalesce_key IS NOT NULL AND NOT {is_anothers}
) i ON i.coalesce_key = f.issue_key
WHERE f.holds OR i.coalesce_key IS NOT NULL
ORDER BY f.id;

-- name: gone
UPDATE {schema}.findings
SET holds = false, rechecked = true, units_kept = 0, archived_count = NULL, archived_until = NULL, unfiled = NULL,
    resolved_at = CASE WHEN holds THEN now() ELSE resolved_at END
WHERE id = %(id)s;

-- name: resolve
UPDATE {issues} SET status = 'resolved'
WHERE source = {source} AND coalesce_key = %(issue_key)s AND status IS DISTINCT FROM 'resolved' AND NOT {is_anothers}
RETURNING id::text;

-- name: not_rechecked
UPDATE {schema}.findings SET rechecked = false WHERE id = %(id)s AND rechecked;

-- name: findings
SELECT id AS finding_id, coalesce_key, issue_key, condition, entity_type, scope AS entity_code, registry_code, summary,
       next_action, unit_count AS count, units_kept, evidence, holds, rechecked, archived_count, archived_until,
       urgency, digest
FROM {schema}.findings;

-- name: lookup_finding
{findings} WHERE id = %(id)s;

-- name: own
SELECT i.id, f.id AS finding_id, f.coalesce_key, f.issue_key, f.condition, i.issue_type::text, f.severity,
       lower(i.status::text) AS status, f.entity_type, f.scope AS entity_code, f.registry_code, f.summary,
       f.next_action, f.unit_count AS count, f.units_kept, f.evidence, f.holds, f.rechecked, f.archived_count,
       f.archived_until, f.urgency, f.digest,
       i.occurrence_count, i.reopen_count, i.first_seen_at::timestamptz, i.last_seen_at::timestamptz
FROM {schema}.findings f JOIN {issues} i ON i.source = {source} AND i.coalesce_key = f.issue_key;

-- name: list
SELECT * FROM ({own}) issue WHERE %(status)s::text IS NULL OR status = %(status)s
ORDER BY array_position(ARRAY['critical', 'high', 'warning', 'info'], severity), urgency, coalesce_key;

-- name: find
SELECT * FROM ({own}) issue WHERE %(name)s IN (coalesce_key, issue_key, id::text);

-- name: lookup_unfiled
SELECT unfiled FROM {schema}.findings WHERE coalesce_key = %(name)s AND holds;

-- name: keys_in_a_digest
SELECT DISTINCT coalesce_key FROM {schema}.procrastinate_jobs j
JOIN {schema}.digest_items item ON item.scan_id = (j.args ->> 'scan_id')::bigint
WHERE j.id = %(job)s AND j.task_name = 'digest' ORDER BY 1;

-- name: ratified
SELECT condition FROM {schema}.definitions WHERE ratified_at IS NOT NULL;

-- name: ticket
SELECT nextval(format('%%I.scan_numbers', %(schema)s::text)) AS scan_id, now() AS started_at;

-- name: claim
INSERT INTO {schema}.scopes AS known (scope, last_scan) SELECT unnest(%(scopes)s::text[]), %(scan)s
ON CONFLICT (scope) DO UPDATE SET last_scan = excluded.last_scan WHERE known.last_scan < excluded.last_scan;

-- name: overtaken
SELECT scope FROM {schema}.scopes WHERE last_scan > %(scan)s;

-- name: doubt_registries
UPDATE {schema}.registries SET fully_checked = false WHERE fully_checked;

-- name: costs
SELECT code, cost FROM {schema}.registries WHERE cost IS NOT NULL;

-- name: define_registries
-- A registry that takes the place of the only one removed from its table has been renamed, and inherits its history.
WITH outline AS (
    SELECT * FROM jsonb_to_recordset(%(outlines)s::jsonb) AS outline (
        code text, name text, model text, "table" text, parent_code text, composition_level text, species text,
        group_by text, every interval, stale_after interval, leaves text[])
), removed AS (
    DELETE FROM {schema}.registries r WHERE NOT EXISTS (SELECT FROM outline WHERE outline.code = r.code)
    RETURNING code, table_name
), renamed AS (
    SELECT min(removed.code) AS old, min(outline.code) AS new
    FROM removed JOIN outline ON outline."table" = removed.table_name
    WHERE NOT EXISTS (SELECT FROM {schema}.registries r WHERE r.code = outline.code)
    GROUP BY table_name HAVING count(*) = 1
), inherited AS (
    INSERT INTO {schema}.registry_history (code, hour, counted, actual, orphan, phantom, worst)
    SELECT new, hour, counted, actual, orphan, phantom, worst FROM {schema}.registry_history JOIN renamed ON code = old
    ON CONFLICT DO NOTHING
)
INSERT INTO {schema}.registries (
    code, name, model, table_name, parent_code, composition_level, species, group_by, every, stale_after, leaves)
SELECT * FROM outline
EXCEPT
SELECT code, name, model, table_name, parent_code, composition_level, species, group_by, every, stale_after, leaves
FROM {schema}.registries
ON CONFLICT (code) DO UPDATE SET
    name = excluded.name, model = excluded.model, table_name = excluded.table_name,
    parent_code = excluded.parent_code, composition_level = excluded.composition_level, species = excluded.species,
    group_by = excluded.group_by, every = excluded.every, stale_after = excluded.stale_after,
    leaves = excluded.leaves;

-- name: measure_registries
-- The age of a figure counts from the start of its scan, which is when it was last known to be true.
WITH measured AS (
    UPDATE {schema}.registries r
    SET counted = f.counted, actual = f.actual, orphan = f.orphan, phantom = f.phantom,
        counted_is_stored = f.counted_is_stored, fully_checked = f.fully_checked,
        details = f.details, cost = coalesce(f.cost, r.cost), scanned_at = %(started_at)s
    FROM jsonb_to_recordset(%(figures)s::jsonb) AS f (
        code text, counted bigint, actual bigint, orphan bigint, phantom bigint,
        counted_is_stored boolean, fully_checked boolean, details jsonb, cost interval)
    WHERE r.code = f.code
    RETURNING r.code, date_trunc('hour', r.scanned_at, 'UTC'), r.counted, r.actual, r.orphan, r.phantom
)
INSERT INTO {schema}.registry_history AS h (code, hour, counted, actual, orphan, phantom) SELECT * FROM measured
ON CONFLICT (code, hour) DO UPDATE
SET counted = excluded.counted, actual = excluded.actual, orphan = excluded.orphan, phantom = excluded.phantom
WHERE h IS DISTINCT FROM excluded;

-- name: follow_leaves
-- A scan of some leaves keeps the sums above them in step. Their stored counts wait for their own scan, and the
-- orphans that the site itself reports stay.
UPDATE {schema}.registries r
SET counted = CASE WHEN r.counted_is_stored THEN r.counted ELSE sums.counted END,
    actual = sums.actual, phantom = sums.phantom,
    orphan = CASE WHEN sums.orphan IS NOT NULL THEN greatest(sums.orphan, (r.details ->> 'orphan_count')::bigint) END,
    details = jsonb_strip_nulls(jsonb_build_object('orphan_count', r.details -> 'orphan_count')),
    fully_checked = r.fully_checked AND num_nulls(sums.actual, sums.orphan, sums.phantom) = 0
FROM (
    SELECT rollup.code, {schema}.total(leaf.counted) AS counted, {schema}.total(leaf.actual) AS actual,
           {schema}.total(leaf.orphan) AS orphan, {schema}.total(leaf.phantom) AS phantom
    FROM {schema}.registries rollup, unnest(rollup.leaves) AS part (code) JOIN {schema}.registries leaf USING (code)
    WHERE rollup.scanned_at < %(started_at)s
    GROUP BY rollup.code HAVING bool_or(leaf.scanned_at = %(started_at)s)
) sums
WHERE r.code = sums.code;

-- name: definitions_apply
UPDATE {schema}.definitions SET applies = %(applies)s WHERE applies <> %(applies)s;

-- name: no_site_checks
DELETE FROM {schema}.site_checks;

-- name: site_checks
INSERT INTO {schema}.site_checks AS known (stale_after, scanned_at) VALUES (%(stale_after)s, %(scanned_at)s)
ON CONFLICT (one_row) DO UPDATE
SET stale_after = excluded.stale_after, scanned_at = coalesce(excluded.scanned_at, known.scanned_at);

-- name: severities
SELECT coalesce_key, severity FROM {schema}.findings WHERE holds;

-- name: record_not_rechecked
SELECT coalesce_key FROM {schema}.findings WHERE holds AND NOT rechecked AND archived_count IS NULL ORDER BY 1;

-- name: finish
INSERT INTO {schema}.scans (id, started_at, finished_at, complete, cause)
VALUES (%(scan_id)s, %(started_at)s, clock_timestamp(), %(complete)s, %(cause)s);

-- name: note_unrecorded
INSERT INTO {schema}.unrecorded_scopes AS known (scope, scan_id, reason)
SELECT DISTINCT unnest(%(scopes)s::text[]), %(scan)s::bigint, %(reason)s::text
ON CONFLICT (scope) DO UPDATE SET scan_id = excluded.scan_id, reason = excluded.reason WHERE known.scan_id < excluded.scan_id;

-- name: forget_unrecorded
-- No scan will come for a registry that has been removed.
DELETE FROM {schema}.unrecorded_scopes
WHERE scan_id < %(scan)s AND (
    scope = ANY (%(scopes)s) OR (scope <> ALL (%(others)s) AND scope NOT IN (SELECT code FROM {schema}.registries)));

-- name: unconfirmed
SELECT p.id, p.action, p.finished_after_scan, f.coalesce_key, f.scope, f.entity_type, f.registry_code,
       coalesce(p.effect_due_at <= %(started_at)s, true) AS is_due
FROM {schema}.plans p JOIN {schema}.findings f ON f.id = p.finding_id WHERE p.unconfirmed ORDER BY p.id;

-- name: claimed
SELECT u.unit, u.saved FROM {schema}.plan_units u JOIN {schema}.plans p ON p.id = u.plan_id
WHERE p.id = %(id)s AND p.status <> 'undone' AND u.state = 'done';

-- name: confirm
UPDATE {schema}.plans SET unconfirmed = false WHERE id = ANY (%(ids)s::bigint[]);

-- name: matches
SELECT unit, detail FROM {schema}.issue_units WHERE finding_id = %(finding)s AND {matches};

-- name: places
-- Takes the matches in any order, in one plain pass. The planner expects an equality to be rare, and so plans for the
-- whole pass, in parallel. Otherwise it would count on reaching the limit soon.
SELECT ctid::text FROM {schema}.issue_units WHERE finding_id = %(finding)s AND ({matches})::int = 1 LIMIT %(limit)s;

-- name: at_places
-- OFFSET keeps the planner from walking the whole index to spare itself a small sort.
SELECT unit, detail FROM {schema}.issue_units WHERE ctid = ANY (%(places)s::tid[]) OFFSET 0;

-- name: count_units
SELECT count(*) FROM ({rows}) matches;

-- name: window
SELECT unit AS name, detail FROM ({rows}) matches
ORDER BY {schema}.unit_order(unit) COLLATE "C", unit COLLATE "C" LIMIT %(limit)s OFFSET %(offset)s;

-- name: after
-- WITH TIES keeps units that sort alike on one page, because the next page starts after all of them.
SELECT unit AS name, detail FROM ({rows}) matches
WHERE %(after)s::text IS NULL OR {schema}.unit_order(unit) COLLATE "C" > {schema}.unit_order(%(after)s)
ORDER BY {schema}.unit_order(unit) COLLATE "C" FETCH FIRST (%(limit)s) ROWS WITH TIES;

-- name: short_lists
-- Other sources' rows have no index but their key, and may hold anything. Each query reads them at most once.
SELECT f.id, concat_ws(E'\n', summary, coalesce_key, title, registry.name) AS text
FROM {schema}.findings f LEFT JOIN {schema}.registries registry ON registry.code = f.registry_code
LEFT JOIN unnest(%(conditions)s::text[], %(titles)s::text[]) AS kind (condition, title) USING (condition)
WHERE holds AND units_kept BETWEEN 1 AND %(most)s;

-- name: with_a_unit
SELECT DISTINCT finding_id FROM {schema}.issue_units WHERE finding_id = ANY (%(findings)s::bigint[]) AND {matches};

-- name: avoid_loops
SET LOCAL enable_nestloop = off;

-- name: allow_loops
SET LOCAL enable_nestloop TO DEFAULT;

-- name: own_page
SELECT issue.* FROM {matches}
ORDER BY holds DESC, array_position(ARRAY['critical', 'high', 'warning', 'info'], severity), urgency, coalesce_key
LIMIT %(limit)s OFFSET %(offset)s;

-- name: other_page
-- Only the page's own rows have their columns worked out, however many are skipped.
SELECT {columns}, page.total
FROM (SELECT id, count(*) OVER () AS total FROM {matches} ORDER BY id DESC LIMIT %(limit)s OFFSET %(offset)s) page
JOIN {issues} USING (id) ORDER BY id DESC;

-- name: count
SELECT count(*) FROM {matches};

-- name: other_by_id
SELECT {columns}, left(evidence_snapshot::text, 100000) AS evidence FROM {issues} WHERE id = %(value)s;

-- name: other_by_key
SELECT {columns}, left(evidence_snapshot::text, 100000) AS evidence FROM {issues}
WHERE coalesce_key::text = %(value)s ORDER BY id DESC LIMIT 1;

-- name: choices
WITH pairs AS (
    SELECT coalesce(source::text, '(none)') AS source, coalesce(issue_type::text, '(none)') AS type
    FROM (SELECT source, issue_type FROM {issues} GROUP BY source, issue_type) present
)
SELECT ARRAY(SELECT DISTINCT source FROM pairs WHERE source NOT IN ({source}, '') ORDER BY 1 LIMIT 200) AS sources,
       ARRAY(SELECT DISTINCT type FROM pairs WHERE type <> '' ORDER BY 1 LIMIT 200) AS types;

-- name: conditions_found
SELECT DISTINCT condition FROM {schema}.findings;

-- name: flags
SELECT coalesce_key, flag, condition, severity, scope, registry_code, unit_count AS count, units_kept > 0 AS names_units, summary,
       next_action, rechecked, archived_count IS NOT NULL AS archived, unfiled
FROM {schema}.flagged_findings ORDER BY urgency, scope;

-- name: registries
SELECT * FROM {schema}.registry_status
ORDER BY pinned DESC, array_position(ARRAY['failed', 'unverified', 'stale'], verification_status), code;

-- name: pivot
SELECT * FROM {schema}.registry_pivot ORDER BY value;

-- name: custom_checks_run
SELECT count(*) FROM {schema}.scopes
WHERE scope = ANY (%(names)s::text[])
  AND scope NOT IN (SELECT scope FROM {schema}.findings WHERE holds AND condition = 'unverifiable');

-- name: has_catalog
SELECT bool_or(applies) AND EXISTS (SELECT FROM {schema}.scans) FROM {schema}.definitions;

-- name: surface_ratified
SELECT condition, status, ratified_by, ratified_at FROM {schema}.definitions WHERE ratified_at IS NOT NULL ORDER BY 1;

-- name: pending_plans
SELECT p.id, f.coalesce_key, f.condition, p.action
FROM {schema}.plans p JOIN {schema}.findings f ON f.id = p.finding_id WHERE p.status = 'pending' ORDER BY p.id;

-- name: watchdog
SELECT code, ok, reason FROM {schema}.fn_count_integrity_check() ORDER BY code;

-- name: stored
-- The caller holds the issue lock, so these rows keep their places until it deletes them.
-- A time as JSON reads back the same, whatever the session's DateStyle.
SELECT ctid::text, unit, detail, coalesce(to_json(wrong_since) #>> '{{}}', '')
FROM {schema}.issue_units WHERE finding_id = %(finding)s;

-- name: unordered
SELECT unit, detail FROM {schema}.issue_units WHERE finding_id = %(finding)s;

-- name: now
SELECT to_json(now()) #>> '{{}}';

-- name: delete
DELETE FROM {schema}.issue_units WHERE ctid = ANY (%(places)s::tid[]);

-- name: copy_first
COPY {schema}.issue_units (finding_id, unit, detail) FROM STDIN;

-- name: copy_later
COPY {schema}.issue_units (finding_id, unit, detail, wrong_since) FROM STDIN;

-- name: analyze
-- Until autovacuum comes round, the planner would take the list for a short one, and sort all of it for each page.
ANALYZE (SKIP_LOCKED) {schema}.issue_units;

-- name: forget
DELETE FROM {schema}.issue_units WHERE finding_id = %(finding)s;

-- name: first
SELECT unit, detail FROM {schema}.issue_units WHERE finding_id = %(finding)s
ORDER BY {schema}.unit_order(unit) COLLATE "C" LIMIT %(limit)s;

-- name: page
-- WITH TIES keeps units that sort alike on one page.
SELECT unit, detail, {schema}.unit_order(unit) COLLATE "C" AS place FROM {schema}.issue_units
WHERE finding_id = %(finding)s AND {schema}.unit_order(unit) COLLATE "C" >= %(after)s
ORDER BY place FETCH FIRST (%(limit)s) ROWS WITH TIES;

-- name: unchanged
SELECT id FROM {schema}.findings WHERE id = %(finding_id)s AND digest = %(digest)s AND holds = %(holds)s;
