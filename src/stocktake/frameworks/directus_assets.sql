-- name: logged
SELECT DISTINCT item::text FROM {activity} WHERE collection = 'directus_files' AND item::text = ANY ($1::text[]);

-- name: present
SELECT count(*) FROM {files} WHERE id::text = ANY ($1::text[]);

-- name: some_content
SELECT left(content, 100000) FROM (SELECT {column}::text FROM {table} LIMIT 5000) AS sample (content)
WHERE strpos(content, 'assets') > 0 LIMIT 100;
