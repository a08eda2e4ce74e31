-- name: in_order
-- The planner would sort the tests by its own idea of their cost.
CASE WHEN {quick} THEN {slow} ELSE false END;

-- name: has_accent
-- Every match passes this. Most texts are ASCII, which is quicker to see than that they lack each form of a letter.
({accent}::text[] IS NULL OR (octet_length({text}) <> char_length({text}) AND {text} COLLATE "C" LIKE ANY ({accent})));

-- name: has_word
-- The regular expression decides. It is slow, so a cheap test that every match passes comes first, and that settles
-- the matter where both the word and the text are ASCII, or where the text has the word just as it was typed.
(({ascii}::text IS NULL OR strpos(lower({text} COLLATE "C"), {ascii}) > 0)
 AND (({is_ascii} AND octet_length({text}) = char_length({text}))
      OR strpos({text} COLLATE "C", {as_typed}) > 0 OR lower({text} COLLATE "C") ~ {exact}));
