-- name: has_word
-- The regular expression decides. It is slow, so two cheap tests that every match passes come first, and they settle
-- the matter where both the word and the text are ASCII.
(({accent}::text[] IS NULL OR {text} COLLATE "C" LIKE ANY ({accent}))
 AND ({ascii}::text IS NULL OR lower({text} COLLATE "C") LIKE {ascii})
 AND (({is_ascii} AND octet_length({text}) = char_length({text})) OR lower({text} COLLATE "C") ~ {exact}));
