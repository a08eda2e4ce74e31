-- name: classes
-- Rails indexes record_type, so stepping from one value to the next reads a few pages of a table of any size.
WITH RECURSIVE classes (name) AS (
    SELECT min(record_type) FROM {table}
    UNION ALL
    SELECT (SELECT min(record_type) FROM {table} WHERE record_type > name_before.name)
    FROM classes AS name_before WHERE name_before.name IS NOT NULL
)
SELECT name FROM classes WHERE name <> '' LIMIT 1000;
