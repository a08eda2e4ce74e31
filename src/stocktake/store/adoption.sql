-- name: alter
ALTER TABLE {table} {clauses};

-- name: types_in
SELECT DISTINCT {type}::text FROM {table} WHERE {type}::text = ANY (%(types)s);

-- name: register
INSERT INTO {schema}.event_type_registry (event_type, description) VALUES ({name}, {text});

-- name: constraints
SELECT conname AS name, confrelid AS target, contype IN ('p', 'u') AND NOT condeferrable AS is_unique,
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS columns
FROM pg_constraint WHERE conrelid = %(table)s;

-- name: signal_not_data
-- Binds the marked rows, and the types that no one but Stocktake uses. CASE spares other rows the cast.
ALTER TABLE {table} ADD CONSTRAINT stocktake_signal_not_data CHECK (
    CASE WHEN {marker} IS NOT NULL OR {type}::text = ANY ({types}::text[]) THEN (
        coalesce({marker}, {type}::text) = {type}::text
        AND {demands}) IS TRUE
    END) NOT VALID;

-- name: register_before_emit
-- The marker is NULL in the site's rows, so the key does not bind them.
ALTER TABLE {table} ADD CONSTRAINT stocktake_register_before_emit
    FOREIGN KEY ({marker}) REFERENCES {types} ({type}) NOT VALID;

-- name: known_types_only
-- Where PostgreSQL allows no such foreign key, the types that migrate has registered are listed instead.
ALTER TABLE {table} ADD CONSTRAINT stocktake_register_before_emit CHECK ({marker} = ANY ({types}::text[])) NOT VALID;

-- name: index_is_valid
SELECT indisvalid FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
WHERE indrelid = %(table)s AND relname = %(name)s;

-- name: repeated_key
SELECT coalesce_key FROM {table} WHERE source::text = %(source)s AND coalesce_key IS NOT NULL
GROUP BY coalesce_key HAVING count(*) > 1 LIMIT 1;

-- name: drop_index
DROP INDEX CONCURRENTLY IF EXISTS {index};

-- name: index
CREATE UNIQUE INDEX CONCURRENTLY {index} ON {table} (coalesce_key) WHERE source = {source};

-- name: rewrite_old_issues
UPDATE {table} i
SET violation_hash = left(encode(sha256(convert_to(f.issue_key || ' ' || f.digest, 'UTF8')), 'hex'), {length}),
    evidence_snapshot = {figures}::jsonb || coalesce(i.evidence_snapshot::jsonb, '{{}}') || {mark}::jsonb
FROM {schema}.findings f WHERE i.source = {source} AND i.coalesce_key = f.issue_key;
