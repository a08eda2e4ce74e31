-- The configuration knows only docs.path and media.path. A dump covers every schema whose name begins with `app`.
CREATE SCHEMA app;
CREATE TABLE app.docs (id serial PRIMARY KEY, path text, bytes int, sha256 text);
CREATE TABLE app.drafts (id serial PRIMARY KEY, content json);
CREATE TABLE app.pages (id serial PRIMARY KEY, body text);
CREATE TABLE app.invoices (id serial PRIMARY KEY);  -- its files are named after the id
CREATE TABLE app.media (id serial PRIMARY KEY, path text, title text);  -- without `title`, docs would pass for its archive
CREATE TABLE app.covers (picture int REFERENCES app.media ON DELETE CASCADE);

CREATE ROLE reader LOGIN IN ROLE pg_read_all_data;
