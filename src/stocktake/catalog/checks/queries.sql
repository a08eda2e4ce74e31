-- name: planner_settings
SELECT current_setting(name) FROM unnest($1::text[]) WITH ORDINALITY AS settings (name, place) ORDER BY place;

-- name: set_planner
-- NULL gives a setting the server's own value.
SELECT set_config(name, value, true) FROM unnest($1::text[], $2::text[]) AS settings (name, value);

-- name: is_indexed
-- Whether an index starts with these columns. With another collation or operator class it could not serve a plain
-- comparison.
SELECT EXISTS (
    SELECT FROM pg_index i CROSS JOIN unnest($2::text[]) WITH ORDINALITY AS wanted (name, place)
    JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attname = name
        AND a.attnum = i.indkey[place - 1] AND a.attcollation = i.indcollation[place - 1]
    JOIN pg_opclass class ON class.oid = i.indclass[place - 1] AND class.opcdefault
    JOIN pg_am method ON method.oid = class.opcmethod AND method.amname IN ('btree', 'hash')
    WHERE i.indrelid = $1::oid AND i.indisvalid AND i.indpred IS NULL
    GROUP BY i.indexrelid HAVING count(*) = cardinality($2::text[]));

-- name: match_by_index
-- OFFSET keeps the planner from turning the look-ups into a join of its own choosing.
SELECT stocktake_given, matched.* FROM unnest($1::text[]) AS stocktake_given,
LATERAL (SELECT * FROM ({held}) AS stocktake_held (code) WHERE {equal} OFFSET 0) AS matched;

-- name: match_in_one_pass
-- DISTINCT tells the planner that the codes are the side to hash, which keeps the table out of temporary files.
SELECT stocktake_given, stocktake_held.*
FROM (SELECT DISTINCT * FROM unnest($1::text[]) AS stocktake_given) AS stocktake_codes
JOIN ({held}) AS stocktake_held (code) ON {equal};

-- name: count_up_to
SELECT count(*) FROM ({rows} LIMIT $1) AS first_rows;

-- name: live_records
SELECT NULL, code, collection FROM ({records}) AS record (code, home, collection, is_alive) WHERE is_alive AND code IS NOT NULL;

-- name: largest_groups
SELECT label, size, count(*) OVER (), sum(size) OVER ()::bigint
FROM ({labelled} GROUP BY 1) AS groups (label, size)
ORDER BY size DESC, label COLLATE "C"
LIMIT $1;

-- name: sample_pages
SELECT {labels} FROM {table} TABLESAMPLE SYSTEM ({percent}) REPEATABLE (0) WHERE {filter} LIMIT {most};

-- name: sample_rows
SELECT {labels} FROM {table} WHERE {filter} AND random() * 100 < {percent} LIMIT {most};

-- name: newest_records
-- How many of the newest $1 birth records belong to rows that Stocktake wrote.
SELECT count(*) FROM ({records} ORDER BY {order} LIMIT $1) AS newest (code, collection)
WHERE (code, coalesce(collection, '')) IN ({own});
