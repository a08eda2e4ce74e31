-- name: sample_pages
SELECT {labels} FROM {table} TABLESAMPLE SYSTEM ({percent}) REPEATABLE (0) WHERE {filter} LIMIT {most};

-- name: sample_rows
SELECT {labels} FROM {table} WHERE {filter} AND random() * 100 < {percent} LIMIT {most};
