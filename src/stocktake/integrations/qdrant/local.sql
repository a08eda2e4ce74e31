-- name: page
-- For SQLite. Short reads keep no writer waiting, and a point that is written again keeps its place in this order.
SELECT id, point FROM points WHERE id > ? ORDER BY id LIMIT ?
