-- unless adopted: outbox

CREATE TABLE event_outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    event_type text NOT NULL CONSTRAINT register_before_emit REFERENCES event_type_registry,
    payload jsonb NOT NULL CONSTRAINT signal_not_data CHECK ((
        payload = jsonb_build_object('ref_table', payload ->> 'ref_table', 'ref_id', payload ->> 'ref_id')
        AND length(payload ->> 'ref_table') BETWEEN 1 AND 63
        AND length(payload ->> 'ref_id') BETWEEN 1 AND 64) IS TRUE),
    created_at timestamptz NOT NULL DEFAULT now()
);
