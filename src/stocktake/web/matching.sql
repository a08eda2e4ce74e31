-- name: found
-- The regular expression decides. It is slow, so two cheap tests that every match passes come first.
((%(accent)s::text[] IS NULL OR {text}::text COLLATE "C" LIKE ANY (%(accent)s))
 AND (%(ascii)s::text IS NULL OR lower({text}::text COLLATE "C") LIKE %(ascii)s)
 AND (%(exact)s::text IS NULL OR lower({text}::text COLLATE "C") ~ %(exact)s));
