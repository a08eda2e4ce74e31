-- name: holds
-- A nondeterministic collation refuses to search for a substring.
strpos({text} COLLATE "C", {marker}) > 0

-- name: content
(CASE WHEN {holds} THEN {text} END)
