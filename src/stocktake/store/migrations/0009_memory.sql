-- What checks want remembered from one scan to the next, such as when each file was last read.

CREATE TABLE notes (
    topic text NOT NULL,
    key_hash uuid NOT NULL,  -- a key may be too long for an index entry
    key text NOT NULL,
    value text NOT NULL,
    PRIMARY KEY (topic, key_hash)
);
