-- unless adopted: event_types

CREATE TABLE event_type_registry (
    event_type text PRIMARY KEY,
    description text
);
