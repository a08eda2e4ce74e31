-- name: alter
ALTER TABLE {table} {clauses};

-- name: types_in
SELECT DISTINCT event_type::text FROM {table} WHERE event_type::text = ANY (%(types)s);

-- name: register
INSERT INTO {schema}.event_type_registry (event_type, description) VALUES ({name}, {text});

-- name: constraints
SELECT conname AS name, confrelid AS target, contype IN ('p', 'u') AND NOT condeferrable AS is_unique,
       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS columns
FROM pg_constraint WHERE conrelid = %(table)s;

-- name: signal_not_data
-- Binds the marked rows, and the types that no one but Stocktake uses. CASE spares other rows the cast.
ALTER TABLE {table} ADD CONSTRAINT stocktake_signal_not_data CHECK (
    CASE WHEN {marker} IS NOT NULL OR event_type::text = ANY ({types}::text[]) THEN (
        coalesce({marker}, event_type::text) = event_type::text
        AND payload::jsonb = jsonb_build_object(
            'ref_table', payload::jsonb ->> 'ref_table', 'ref_id', payload::jsonb ->> 'ref_id')
        AND length(payload::jsonb ->> 'ref_table') BETWEEN 1 AND 63
        AND length(payload::jsonb ->> 'ref_id') BETWEEN 1 AND 64) IS TRUE
    END) NOT VALID;

-- name: register_before_emit
-- The marker is NULL in the site's rows, so the key does not bind them.
ALTER TABLE {table} ADD CONSTRAINT stocktake_register_before_emit
    FOREIGN KEY ({marker}) REFERENCES {types} (event_type) NOT VALID;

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
