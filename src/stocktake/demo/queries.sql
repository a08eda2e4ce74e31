-- name: create
-- A small magazine. Each comment marks a planted fault.
CREATE TABLE authors (id int PRIMARY KEY, name text NOT NULL);
INSERT INTO authors SELECT n, 'Author ' || n FROM generate_series(1, 8) n;

CREATE TABLE articles (
    id int PRIMARY KEY, title text NOT NULL, author_id int, published boolean NOT NULL, comment_count int NOT NULL);
INSERT INTO articles SELECT n, 'Article ' || n, 1 + n % 8, true, 2 FROM generate_series(1, 40) n;
UPDATE articles SET author_id = 99 WHERE id = 17;  -- its author was deleted

CREATE TABLE comments (id serial PRIMARY KEY, article_id int NOT NULL, posted_on date NOT NULL);
INSERT INTO comments (article_id, posted_on)
SELECT id, date '2025-01-01' + 3 * id FROM articles, generate_series(1, 2);
UPDATE articles SET comment_count = 5 WHERE id = 3;  -- a counter that was not lowered

CREATE TABLE embeddings (id serial PRIMARY KEY, article_id int NOT NULL);
INSERT INTO embeddings (article_id) SELECT id FROM articles;

CREATE FUNCTION photo(n int) RETURNS bytea LANGUAGE sql AS $$ SELECT convert_to(repeat(md5(n::text), 750), 'UTF8') $$;
CREATE TABLE photos (id int PRIMARY KEY, path text NOT NULL, bytes int NOT NULL, sha256 text NOT NULL);
INSERT INTO photos
SELECT n, 'photo-' || n || '.jpg', length(photo(n)), encode(sha256(photo(n)), 'hex') FROM generate_series(1, 31) n;

-- name: give_up
DELETE FROM photos WHERE id = 31;  -- its file stays behind
UPDATE articles SET published = false WHERE id = 25;  -- withdrawn, and still in the search index

-- name: photos
SELECT path, photo(id) FROM photos;

-- name: history
-- Two weeks in which the site grew, and the faults appeared in the last four days.
INSERT INTO {schema}.registry_history (code, hour, counted, actual, orphan, phantom, worst)
SELECT code, hour - days * interval '1 day', counted * (100 - days) / 100, actual * (100 - days) / 100,
       orphan * (days < 4)::int, phantom * (days < 2)::int, worst * greatest(5 - days, 0) / 5
FROM {schema}.registry_history, generate_series(1, 14) AS days;
