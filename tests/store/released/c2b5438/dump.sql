SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA stocktake;
CREATE TYPE stocktake.procrastinate_job_event_type AS ENUM (
    'deferred',
    'started',
    'deferred_for_retry',
    'failed',
    'succeeded',
    'cancelled',
    'abort_requested',
    'aborted',
    'scheduled',
    'retried'
);
CREATE TYPE stocktake.procrastinate_job_status AS ENUM (
    'todo',
    'doing',
    'succeeded',
    'failed',
    'cancelled',
    'aborting',
    'aborted'
);
CREATE TYPE stocktake.procrastinate_job_to_defer_v1 AS (
	queue_name character varying,
	task_name character varying,
	priority integer,
	lock text,
	queueing_lock text,
	args jsonb,
	scheduled_at timestamp with time zone
);
CREATE FUNCTION stocktake.add_figures(bigint, bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $_$SELECT $1 + $2$_$;
CREATE FUNCTION stocktake.fn_count_integrity_check() RETURNS TABLE(code text, ok boolean, reason text)
    LANGUAGE sql STABLE
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
    SELECT code, verification_status = 'verified',
           concat_ws(': ', verification_status, nullif(array_to_string(warning_flags, ', '), ''))
    FROM registry_status
    UNION ALL
    SELECT scope, false,
           concat_ws(', ', string_agg(flag, ', ' ORDER BY urgency), CASE WHEN NOT bool_and(rechecked) THEN 'not_rechecked' END)
    FROM flagged_findings f
    WHERE archived_count IS NULL
      AND NOT (entity_type = 'registry' AND EXISTS (SELECT FROM registries r WHERE r.code = f.scope))
    GROUP BY scope
    UNION ALL
    SELECT '(scans)', false, 'no scan is recorded' WHERE NOT EXISTS (SELECT FROM scans)
    UNION ALL
    SELECT '(scans)', false, 'stale: the checks that belong to no registry have not run in time'
    FROM site_checks WHERE scanned_at IS NULL OR scanned_at + stale_after < now()
    UNION ALL
    SELECT '(jobs)', false, 'dead jobs: ' || count(*) || '; see `stocktake events dead`'
    FROM procrastinate_jobs WHERE status = 'failed' HAVING count(*) > 0
$$;
CREATE FUNCTION stocktake.phantom_status() RETURNS text
    LANGUAGE sql STABLE
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
    SELECT CASE status WHEN 'RATIFIED' THEN status ELSE 'PIVOT_MISSING' END FROM definitions WHERE condition = 'phantom'
$$;
CREATE FUNCTION stocktake.procrastinate_cancel_job_v1(job_id bigint, abort boolean, delete_job boolean) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status = 'todo'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        IF abort THEN
            UPDATE procrastinate_jobs
            SET abort_requested = true,
                status = CASE status
                    WHEN 'todo' THEN 'cancelled'::procrastinate_job_status ELSE status
                END
            WHERE id = job_id AND status IN ('todo', 'doing')
            RETURNING id INTO _job_id;
        ELSE
            UPDATE procrastinate_jobs
            SET status = 'cancelled'::procrastinate_job_status
            WHERE id = job_id AND status = 'todo'
            RETURNING id INTO _job_id;
        END IF;
    END IF;
    RETURN _job_id;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_defer_jobs_v1(jobs stocktake.procrastinate_job_to_defer_v1[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
DECLARE
    job_ids bigint[];
BEGIN
    WITH inserted_jobs AS (
        INSERT INTO procrastinate_jobs (queue_name, task_name, priority, lock, queueing_lock, args, scheduled_at)
        SELECT (job).queue_name,
               (job).task_name,
               (job).priority,
               (job).lock,
               (job).queueing_lock,
               (job).args,
               (job).scheduled_at
        FROM unnest(jobs) AS job
        RETURNING id
    )
    SELECT array_agg(id) FROM inserted_jobs INTO job_ids;
    RETURN job_ids;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_defer_periodic_job_v2(_queue_name character varying, _lock character varying, _queueing_lock character varying, _task_name character varying, _priority integer, _periodic_id character varying, _defer_timestamp bigint, _args jsonb) RETURNS bigint
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
DECLARE
	_job_id bigint;
	_defer_id bigint;
BEGIN
    INSERT
        INTO procrastinate_periodic_defers (task_name, periodic_id, defer_timestamp)
        VALUES (_task_name, _periodic_id, _defer_timestamp)
        ON CONFLICT DO NOTHING
        RETURNING id into _defer_id;
    IF _defer_id IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE procrastinate_periodic_defers
        SET job_id = (
            SELECT COALESCE((
                SELECT unnest(procrastinate_defer_jobs_v1(
                    ARRAY[
                        ROW(
                            _queue_name,
                            _task_name,
                            _priority,
                            _lock,
                            _queueing_lock,
                            _args,
                            NULL::timestamptz
                        )
                    ]::procrastinate_job_to_defer_v1[]
                ))
            ), NULL)
        )
        WHERE id = _defer_id
        RETURNING job_id INTO _job_id;
    DELETE
        FROM procrastinate_periodic_defers
        USING (
            SELECT id
            FROM procrastinate_periodic_defers
            WHERE procrastinate_periodic_defers.task_name = _task_name
            AND procrastinate_periodic_defers.periodic_id = _periodic_id
            AND procrastinate_periodic_defers.defer_timestamp < _defer_timestamp
            ORDER BY id
            FOR UPDATE
        ) to_delete
        WHERE procrastinate_periodic_defers.id = to_delete.id;
    RETURN _job_id;
END;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE stocktake.procrastinate_jobs (
    id bigint NOT NULL,
    queue_name character varying(128) NOT NULL,
    task_name character varying(128) NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    lock text,
    queueing_lock text,
    args jsonb DEFAULT '{}'::jsonb NOT NULL,
    status stocktake.procrastinate_job_status DEFAULT 'todo'::stocktake.procrastinate_job_status NOT NULL,
    scheduled_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    abort_requested boolean DEFAULT false NOT NULL,
    worker_id bigint,
    CONSTRAINT check_not_todo_abort_requested CHECK ((NOT ((status = 'todo'::stocktake.procrastinate_job_status) AND (abort_requested = true))))
);
CREATE FUNCTION stocktake.procrastinate_fetch_job_v2(target_queue_names character varying[], p_worker_id bigint) RETURNS stocktake.procrastinate_jobs
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
DECLARE
	found_jobs procrastinate_jobs;
BEGIN
    WITH candidate AS (
        SELECT jobs.*
            FROM procrastinate_jobs AS jobs
            WHERE
                -- reject the job if its lock has earlier or higher priority jobs
                NOT EXISTS (
                    SELECT 1
                        FROM procrastinate_jobs AS other_jobs
                        WHERE
                            jobs.lock IS NOT NULL
                            AND other_jobs.lock = jobs.lock
                            AND (
                                -- job with same lock is already running
                                other_jobs.status = 'doing'
                                OR
                                -- job with same lock is waiting and has higher priority (or same priority but was queued first)
                                (
                                    other_jobs.status = 'todo'
                                    AND (
                                        other_jobs.priority > jobs.priority
                                        OR (
                                        other_jobs.priority = jobs.priority
                                        AND other_jobs.id < jobs.id
                                        )
                                    )
                                )
                            )
                )
                AND jobs.status = 'todo'
                AND (target_queue_names IS NULL OR jobs.queue_name = ANY( target_queue_names ))
                AND (jobs.scheduled_at IS NULL OR jobs.scheduled_at <= now())
            ORDER BY jobs.priority DESC, jobs.id ASC LIMIT 1
            FOR UPDATE OF jobs SKIP LOCKED
    )
    UPDATE procrastinate_jobs
        SET status = 'doing', worker_id = p_worker_id
        FROM candidate
        WHERE procrastinate_jobs.id = candidate.id
        RETURNING procrastinate_jobs.* INTO found_jobs;
 RETURN found_jobs;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_finish_job_v1(job_id bigint, end_status stocktake.procrastinate_job_status, delete_job boolean) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF end_status NOT IN ('succeeded', 'failed', 'aborted') THEN
        RAISE 'End status should be either "succeeded", "failed" or "aborted" (job id: %)', job_id;
    END IF;
    IF delete_job THEN
        DELETE FROM procrastinate_jobs
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = end_status,
            abort_requested = false,
            attempts = CASE status
                WHEN 'doing' THEN attempts + 1 ELSE attempts
            END
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" or "todo" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_notify_queue_abort_job_v1() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'abort_job_requested', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_notify_queue_job_inserted_v1() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'job_inserted', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('procrastinate_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('procrastinate_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_prune_stalled_workers_v1(seconds_since_heartbeat double precision) RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
BEGIN
    RETURN QUERY
    DELETE FROM procrastinate_workers
    WHERE last_heartbeat < NOW() - (seconds_since_heartbeat || 'SECOND')::INTERVAL
    RETURNING procrastinate_workers.id;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_register_worker_v1() RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
BEGIN
    RETURN QUERY
    INSERT INTO procrastinate_workers DEFAULT VALUES
    RETURNING procrastinate_workers.id;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_retry_job_v1(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
BEGIN
    SELECT abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status = 'doing'
    FOR UPDATE
    INTO _abort_requested;
    IF _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_retry_job_v2(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
    _current_status procrastinate_job_status;
BEGIN
    SELECT status, abort_requested FROM procrastinate_jobs
    WHERE id = job_id AND status IN ('doing', 'failed')
    FOR UPDATE
    INTO _current_status, _abort_requested;
    IF _current_status = 'doing' AND _abort_requested THEN
        UPDATE procrastinate_jobs
        SET status = 'failed'::procrastinate_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE procrastinate_jobs
        SET status = 'todo'::procrastinate_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status IN ('doing', 'failed')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or has an invalid status to retry (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_trigger_abort_requested_events_procedure_v1() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'abort_requested'::procrastinate_job_event_type);
    RETURN NEW;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_trigger_function_scheduled_events_v1() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type, at)
        VALUES (NEW.id, 'scheduled'::procrastinate_job_event_type, NEW.scheduled_at);
	RETURN NEW;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_trigger_function_status_events_insert_v1() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
BEGIN
    INSERT INTO procrastinate_events(job_id, type)
        VALUES (NEW.id, 'deferred'::procrastinate_job_event_type);
	RETURN NEW;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_trigger_function_status_events_update_v1() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
BEGIN
    WITH t AS (
        SELECT CASE
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND NEW.status = 'doing'::procrastinate_job_status
                THEN 'started'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'deferred_for_retry'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'failed'::procrastinate_job_status
                THEN 'failed'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'succeeded'::procrastinate_job_status
                THEN 'succeeded'::procrastinate_job_event_type
            WHEN OLD.status = 'todo'::procrastinate_job_status
                AND (
                    NEW.status = 'cancelled'::procrastinate_job_status
                    OR NEW.status = 'failed'::procrastinate_job_status
                    OR NEW.status = 'succeeded'::procrastinate_job_status
                )
                THEN 'cancelled'::procrastinate_job_event_type
            WHEN OLD.status = 'doing'::procrastinate_job_status
                AND NEW.status = 'aborted'::procrastinate_job_status
                THEN 'aborted'::procrastinate_job_event_type
            WHEN OLD.status = 'failed'::procrastinate_job_status
                AND NEW.status = 'todo'::procrastinate_job_status
                THEN 'retried'::procrastinate_job_event_type
            ELSE NULL
        END as event_type
    )
    INSERT INTO procrastinate_events(job_id, type)
        SELECT NEW.id, t.event_type
        FROM t
        WHERE t.event_type IS NOT NULL;
	RETURN NEW;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_unlink_periodic_defers_v1() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
BEGIN
    UPDATE procrastinate_periodic_defers
    SET job_id = NULL
    WHERE job_id = OLD.id;
    RETURN OLD;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_unregister_worker_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
BEGIN
    DELETE FROM procrastinate_workers
    WHERE id = worker_id;
END;
$$;
CREATE FUNCTION stocktake.procrastinate_update_heartbeat_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'stocktake', 'pg_temp'
    AS $$
BEGIN
    UPDATE procrastinate_workers
    SET last_heartbeat = NOW()
    WHERE id = worker_id;
END;
$$;
CREATE FUNCTION stocktake.refuse_rewriting() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_OP || ' violates the rule that audit_log is append-only';
END
$$;
CREATE FUNCTION stocktake.unit_order(unit text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT CASE WHEN octet_length(unit) <= 20 AND btrim(unit, '0123456789') = '' THEN lpad(unit, 20, '0')
                ELSE left(unit, 400) END
$$;
CREATE AGGREGATE stocktake.total(bigint) (
    SFUNC = stocktake.add_figures,
    STYPE = bigint,
    INITCOND = '0'
);
CREATE TABLE public.catalog (
    code text NOT NULL,
    source_location text,
    record_count integer
);
CREATE TABLE public.chunks (
    id integer NOT NULL,
    post integer,
    body text
);
CREATE TABLE public.docs (
    id integer NOT NULL,
    path text
);
CREATE TABLE public.note_chunks (
    id integer NOT NULL,
    note integer
);
CREATE TABLE public.notes (
    id integer NOT NULL
);
CREATE TABLE public.photos (
    id integer NOT NULL,
    path text
);
CREATE TABLE public.posts (
    id integer NOT NULL
);
CREATE TABLE public.tags (
    id integer
);
CREATE TABLE stocktake.audit_log (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    plan_id bigint NOT NULL,
    actor text NOT NULL,
    act text NOT NULL,
    note text
);
ALTER TABLE stocktake.audit_log ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.audit_log_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stocktake.browser_sessions (
    secret_hash bytea NOT NULL,
    token_id bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE stocktake.definitions (
    condition text NOT NULL,
    status text GENERATED ALWAYS AS (
CASE
    WHEN (ratified_at IS NULL) THEN 'LAW_DEFINITION_GAP'::text
    ELSE 'RATIFIED'::text
END) STORED NOT NULL,
    ratified_by text,
    ratified_at timestamp with time zone
);
CREATE TABLE stocktake.digest_items (
    scan_id bigint NOT NULL,
    coalesce_key text NOT NULL,
    change text NOT NULL,
    condition text NOT NULL,
    severity text NOT NULL,
    summary text NOT NULL,
    next_action text NOT NULL
);
CREATE TABLE stocktake.event_outbox (
    id bigint NOT NULL,
    event_type text NOT NULL,
    payload jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT signal_not_data CHECK ((((payload = jsonb_build_object('ref_table', (payload ->> 'ref_table'::text), 'ref_id', (payload ->> 'ref_id'::text))) AND ((length((payload ->> 'ref_table'::text)) >= 1) AND (length((payload ->> 'ref_table'::text)) <= 63)) AND ((length((payload ->> 'ref_id'::text)) >= 1) AND (length((payload ->> 'ref_id'::text)) <= 64))) IS TRUE))
);
ALTER TABLE stocktake.event_outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.event_outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stocktake.event_type_registry (
    event_type text NOT NULL,
    description text
);
CREATE TABLE stocktake.events (
    id bigint NOT NULL,
    event_type text NOT NULL,
    ref_table text NOT NULL,
    ref_id text NOT NULL,
    outbox_id text,
    finding_id bigint,
    scan_id bigint,
    unit_count bigint,
    severity text,
    actor text,
    note text,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE stocktake.events ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stocktake.findings (
    id bigint NOT NULL,
    coalesce_key text NOT NULL,
    issue_key text NOT NULL,
    condition text NOT NULL,
    entity_type text NOT NULL,
    scope text NOT NULL,
    is_mismatch boolean NOT NULL,
    urgency integer NOT NULL,
    holds boolean NOT NULL,
    rechecked boolean NOT NULL,
    summary text NOT NULL,
    next_action text NOT NULL,
    evidence jsonb NOT NULL,
    unit_count bigint NOT NULL,
    units_kept bigint NOT NULL,
    digest text NOT NULL,
    last_ordinary_scan bigint,
    planned_under text,
    opened_at timestamp with time zone DEFAULT now() NOT NULL,
    escalated boolean DEFAULT false NOT NULL,
    archived_count bigint,
    archived_until timestamp with time zone
);
ALTER TABLE stocktake.findings ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.findings_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW stocktake.flagged_findings AS
 SELECT f.id,
    f.coalesce_key,
    f.issue_key,
    f.condition,
    f.entity_type,
    f.scope,
    f.is_mismatch,
    f.urgency,
    f.holds,
    f.rechecked,
    f.summary,
    f.next_action,
    f.evidence,
    f.unit_count,
    f.units_kept,
    f.digest,
    f.last_ordinary_scan,
    f.planned_under,
    f.opened_at,
    f.escalated,
    f.archived_count,
    f.archived_until,
    (f.condition ||
        CASE
            WHEN (d.status = 'LAW_DEFINITION_GAP'::text) THEN '(unconfirmed)'::text
            ELSE ''::text
        END) AS flag
   FROM (stocktake.findings f
     LEFT JOIN stocktake.definitions d USING (condition))
  WHERE (f.holds AND (f.rechecked OR (f.archived_count IS NULL)));
CREATE TABLE stocktake.issue_units (
    finding_id bigint NOT NULL,
    unit text NOT NULL
);
ALTER TABLE ONLY stocktake.issue_units REPLICA IDENTITY FULL;
CREATE TABLE stocktake.job_decisions (
    id bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    job_id bigint NOT NULL,
    subscriber text NOT NULL,
    subject text NOT NULL,
    act text NOT NULL,
    actor text NOT NULL,
    CONSTRAINT job_decisions_act_check CHECK ((act = ANY (ARRAY['retried'::text, 'discarded'::text])))
);
ALTER TABLE stocktake.job_decisions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.job_decisions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stocktake.job_details (
    job_id bigint NOT NULL,
    subscriber text NOT NULL,
    subject text NOT NULL,
    event_id bigint,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    last_error text,
    failed_at timestamp with time zone
);
CREATE TABLE stocktake.job_migrations (
    name text NOT NULL
);
CREATE TABLE stocktake.labels (
    code text NOT NULL,
    group_by text NOT NULL,
    adopted_by text NOT NULL,
    adopted_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE stocktake.mentions (
    finding_id bigint NOT NULL,
    told_at timestamp with time zone NOT NULL,
    muted boolean NOT NULL,
    believed_open boolean DEFAULT false NOT NULL
);
CREATE TABLE stocktake.migrations (
    name text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE stocktake.pins (
    id bigint NOT NULL,
    code text NOT NULL,
    pinned_at timestamp with time zone DEFAULT now() NOT NULL,
    removed_at timestamp with time zone
);
ALTER TABLE stocktake.pins ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.pins_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stocktake.plan_units (
    plan_id bigint NOT NULL,
    "position" integer NOT NULL,
    unit text NOT NULL,
    change text NOT NULL,
    detail jsonb NOT NULL,
    state text DEFAULT 'planned'::text NOT NULL,
    saved jsonb DEFAULT '{}'::jsonb NOT NULL,
    note text,
    CONSTRAINT known_unit_state CHECK ((state = ANY (ARRAY['planned'::text, 'started'::text, 'done'::text, 'skipped'::text, 'failed'::text, 'restored'::text, 'purged'::text])))
);
CREATE TABLE stocktake.plans (
    id bigint NOT NULL,
    finding_id bigint NOT NULL,
    action text NOT NULL,
    status text DEFAULT 'pending'::text NOT NULL,
    description text NOT NULL,
    preview text[] NOT NULL,
    target jsonb NOT NULL,
    digest text NOT NULL,
    unit_count bigint NOT NULL,
    left_out bigint NOT NULL,
    bytes bigint NOT NULL,
    removes bigint NOT NULL,
    scope_size bigint NOT NULL,
    is_large boolean NOT NULL,
    allow_large boolean DEFAULT false NOT NULL,
    undoable boolean NOT NULL,
    token text DEFAULT replace((gen_random_uuid())::text, '-'::text, ''::text) NOT NULL,
    asked_for boolean NOT NULL,
    proposed_by text NOT NULL,
    proposed_at timestamp with time zone DEFAULT now() NOT NULL,
    decided_by text,
    decided_at timestamp with time zone,
    call_transaction text,
    finished_at timestamp with time zone,
    finished_after_scan bigint,
    unconfirmed boolean DEFAULT false NOT NULL,
    undo_by text,
    outcome text,
    CONSTRAINT known_plan_status CHECK ((status = ANY (ARRAY['pending'::text, 'approved'::text, 'applied'::text, 'rejected'::text, 'superseded'::text, 'failed'::text, 'undone'::text]))),
    CONSTRAINT large_plans_need_consent CHECK ((allow_large OR (NOT is_large) OR (status <> ALL (ARRAY['approved'::text, 'applied'::text]))))
);
ALTER TABLE stocktake.plans ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.plans_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stocktake.procrastinate_events (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    type stocktake.procrastinate_job_event_type,
    at timestamp with time zone DEFAULT now()
);
CREATE SEQUENCE stocktake.procrastinate_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE stocktake.procrastinate_events_id_seq OWNED BY stocktake.procrastinate_events.id;
CREATE SEQUENCE stocktake.procrastinate_jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE stocktake.procrastinate_jobs_id_seq OWNED BY stocktake.procrastinate_jobs.id;
CREATE TABLE stocktake.procrastinate_periodic_defers (
    id bigint NOT NULL,
    task_name character varying(128) NOT NULL,
    defer_timestamp bigint,
    job_id bigint,
    periodic_id character varying(128) DEFAULT ''::character varying NOT NULL
);
CREATE SEQUENCE stocktake.procrastinate_periodic_defers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE stocktake.procrastinate_periodic_defers_id_seq OWNED BY stocktake.procrastinate_periodic_defers.id;
CREATE TABLE stocktake.procrastinate_workers (
    id bigint NOT NULL,
    last_heartbeat timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE stocktake.procrastinate_workers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.procrastinate_workers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stocktake.registries (
    code text NOT NULL,
    name text NOT NULL,
    model text NOT NULL,
    table_name text,
    parent_code text,
    composition_level text,
    species text,
    group_by text,
    every interval NOT NULL,
    stale_after interval NOT NULL,
    leaves text[] NOT NULL,
    counted_is_stored boolean DEFAULT false NOT NULL,
    counted bigint,
    actual bigint,
    orphan bigint,
    phantom bigint,
    fully_checked boolean DEFAULT false NOT NULL,
    details jsonb DEFAULT '{}'::jsonb NOT NULL,
    scanned_at timestamp with time zone
);
CREATE TABLE stocktake.registry_history (
    code text NOT NULL,
    hour timestamp with time zone NOT NULL,
    counted bigint,
    actual bigint,
    orphan bigint,
    phantom bigint
);
CREATE VIEW stocktake.registry_status AS
 WITH flagged AS (
         SELECT flagged_findings.scope,
            array_agg(flagged_findings.flag ORDER BY flagged_findings.urgency) AS flags,
            bool_or(flagged_findings.is_mismatch) AS failed,
            bool_or(((NOT flagged_findings.is_mismatch) OR (flagged_findings.condition = 'missing_table'::text))) AS explains_gaps,
            bool_and(flagged_findings.rechecked) AS rechecked,
            (array_agg(flagged_findings.next_action ORDER BY flagged_findings.urgency))[1] AS next_action
           FROM stocktake.flagged_findings
          WHERE (flagged_findings.entity_type = 'registry'::text)
          GROUP BY flagged_findings.scope
        ), judged AS (
         SELECT r.code,
            r.name,
            r.model,
            r.table_name,
            r.parent_code,
            r.composition_level,
            r.species,
            r.group_by,
            r.every,
            r.stale_after,
            r.leaves,
            r.counted_is_stored,
            r.counted,
            r.actual,
            r.orphan,
            r.phantom,
            r.fully_checked,
            r.details,
            r.scanned_at,
            f.flags,
            f.failed,
            f.rechecked,
            f.next_action,
            ((r.scanned_at IS NOT NULL) AND (NOT r.fully_checked) AND (f.explains_gaps IS NOT TRUE)) AS partly_checked,
            COALESCE(((r.scanned_at + r.stale_after) < now()), false) AS is_stale
           FROM (stocktake.registries r
             LEFT JOIN flagged f ON ((f.scope = r.code)))
        )
 SELECT judged.code,
    judged.name,
    judged.model,
    judged.table_name,
    judged.parent_code,
    judged.composition_level,
    judged.species,
    judged.group_by,
    judged.counted,
    judged.actual,
    judged.orphan,
    judged.phantom,
    (judged.counted - judged.actual) AS gap,
        CASE
            WHEN judged.failed THEN 'failed'::text
            WHEN ((judged.flags IS NOT NULL) OR (NOT judged.fully_checked)) THEN 'unverified'::text
            WHEN judged.is_stale THEN 'stale'::text
            ELSE 'verified'::text
        END AS verification_status,
    (COALESCE(judged.flags, '{}'::text[]) || array_remove(ARRAY[
        CASE
            WHEN (NOT judged.rechecked) THEN 'not_rechecked'::text
            ELSE NULL::text
        END,
        CASE
            WHEN judged.partly_checked THEN 'partly_checked'::text
            ELSE NULL::text
        END,
        CASE
            WHEN (judged.scanned_at IS NULL) THEN 'never_scanned'::text
            ELSE NULL::text
        END,
        CASE
            WHEN judged.is_stale THEN 'stale'::text
            ELSE NULL::text
        END], NULL::text)) AS warning_flags,
    COALESCE(judged.next_action,
        CASE
            WHEN (judged.scanned_at IS NULL) THEN 'Run a scan.'::text
            WHEN judged.is_stale THEN 'Scans have stopped. Start the worker, or mend the job that runs them.'::text
            WHEN judged.partly_checked THEN 'Fix the registry or source that this one depends on, then scan again.'::text
            ELSE NULL::text
        END) AS next_action,
    (judged.model <> 'rollup'::text) AS is_leaf,
    (EXISTS ( SELECT
           FROM stocktake.pins p
          WHERE ((p.code = judged.code) AND (p.removed_at IS NULL)))) AS pinned,
    judged.scanned_at,
    judged.is_stale,
    judged.details
   FROM judged;
CREATE VIEW stocktake.registry_pivot AS
 SELECT dimensions.dimension,
    dimensions.value,
    count(*) AS registries,
    stocktake.total(registry_status.counted) AS counted,
    stocktake.total(registry_status.actual) AS actual,
    stocktake.total(registry_status.orphan) AS orphan,
    stocktake.total(registry_status.phantom) AS phantom,
    stocktake.total(registry_status.gap) AS gap,
    stocktake.phantom_status() AS phantom_status,
    count(*) FILTER (WHERE (num_nulls(registry_status.counted, registry_status.actual, registry_status.orphan, registry_status.phantom) > 0)) AS unmeasured
   FROM stocktake.registry_status,
    LATERAL ( VALUES ('all'::text,NULL::text), ('composition_level'::text,registry_status.composition_level), ('species'::text,registry_status.species), ('model'::text,registry_status.model), ('verification_status'::text,registry_status.verification_status)) dimensions(dimension, value)
  WHERE registry_status.is_leaf
  GROUP BY dimensions.dimension, dimensions.value;
CREATE VIEW stocktake.registry_totals AS
 SELECT registry_status.composition_level,
    registry_status.species,
    count(*) AS registries,
    stocktake.total(registry_status.counted) AS counted,
    stocktake.total(registry_status.actual) AS actual,
    stocktake.total(registry_status.orphan) AS orphan,
    stocktake.total(registry_status.phantom) AS phantom,
    stocktake.total(registry_status.gap) AS gap,
    stocktake.phantom_status() AS phantom_status,
    count(*) FILTER (WHERE (num_nulls(registry_status.counted, registry_status.actual, registry_status.orphan, registry_status.phantom) > 0)) AS unmeasured
   FROM stocktake.registry_status
  WHERE registry_status.is_leaf
  GROUP BY registry_status.composition_level, registry_status.species;
CREATE SEQUENCE stocktake.scan_numbers
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE stocktake.scans (
    id bigint NOT NULL,
    started_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone NOT NULL,
    complete boolean NOT NULL,
    cause text
);
CREATE TABLE stocktake.schedules (
    every interval NOT NULL,
    due_at timestamp with time zone NOT NULL
);
CREATE TABLE stocktake.scopes (
    scope text NOT NULL,
    last_scan bigint NOT NULL
);
CREATE TABLE stocktake.site_checks (
    one_row boolean DEFAULT true NOT NULL,
    stale_after interval NOT NULL,
    scanned_at timestamp with time zone,
    CONSTRAINT site_checks_one_row_check CHECK (one_row)
);
CREATE TABLE stocktake.subscribers (
    kind text NOT NULL,
    name text NOT NULL,
    conditions text[],
    min_severity text,
    CONSTRAINT subscribers_kind_check CHECK ((kind = ANY (ARRAY['notify'::text, 'webhook'::text])))
);
CREATE TABLE stocktake.system_issues (
    id bigint NOT NULL,
    title text NOT NULL,
    issue_type text,
    severity text,
    status text,
    entity_type text,
    entity_code text,
    source text,
    issue_class text,
    sub_class text,
    coalesce_key text,
    violation_hash text,
    evidence_snapshot jsonb,
    occurrence_count integer DEFAULT 1 NOT NULL,
    first_seen_at timestamp with time zone DEFAULT now() NOT NULL,
    last_seen_at timestamp with time zone DEFAULT now() NOT NULL,
    reopen_count integer DEFAULT 0 NOT NULL
);
ALTER TABLE stocktake.system_issues ALTER COLUMN id ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME stocktake.system_issues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stocktake.tokens (
    id bigint NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    secret_hash bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    last_used_at timestamp with time zone,
    revoked_at timestamp with time zone,
    CONSTRAINT known_role CHECK ((role = ANY (ARRAY['viewer'::text, 'approver'::text])))
);
ALTER TABLE stocktake.tokens ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.tokens_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE stocktake.verification_contracts (
    code text NOT NULL,
    function_name text NOT NULL,
    check_sql text NOT NULL,
    description text NOT NULL
);
ALTER TABLE ONLY stocktake.procrastinate_events ALTER COLUMN id SET DEFAULT nextval('stocktake.procrastinate_events_id_seq'::regclass);
ALTER TABLE ONLY stocktake.procrastinate_jobs ALTER COLUMN id SET DEFAULT nextval('stocktake.procrastinate_jobs_id_seq'::regclass);
ALTER TABLE ONLY stocktake.procrastinate_periodic_defers ALTER COLUMN id SET DEFAULT nextval('stocktake.procrastinate_periodic_defers_id_seq'::regclass);
INSERT INTO public.catalog VALUES ('T', 'tags', 3);
INSERT INTO public.chunks VALUES (1, 1, 'one');
INSERT INTO public.docs VALUES (1, 'a.pdf');
INSERT INTO public.docs VALUES (2, 'lost.pdf');
INSERT INTO public.note_chunks VALUES (1, 1);
INSERT INTO public.note_chunks VALUES (2, 2);
INSERT INTO public.notes VALUES (1);
INSERT INTO public.photos VALUES (1, 'p.jpg');
INSERT INTO public.posts VALUES (1);
INSERT INTO public.tags VALUES (1);
INSERT INTO public.tags VALUES (2);
INSERT INTO public.tags VALUES (3);
INSERT INTO public.tags VALUES (4);
INSERT INTO public.tags VALUES (5);
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (1, '2026-12-31 08:56:15.433954+00', 1, 'dev', 'proposed', 'Move 1 file to a new folder under .stocktake-quarantine/ in the folder up.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (2, '2026-12-31 08:56:15.884081+00', 2, 'dev', 'proposed', 'Delete 1 point, of 1 key, from the table public.chunks.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (3, '2026-12-31 08:56:16.340067+00', 3, 'dev', 'proposed', 'Move 1 file to a new folder under .stocktake-quarantine/ in the folder photos.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (4, '2026-12-31 08:56:16.802877+00', 4, 'dev', 'proposed', 'Delete 1 point, of 1 key, from the table public.note_chunks.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (5, '2026-12-31 08:56:17.36452+00', 1, 'ops', 'approved', NULL);
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (6, '2026-12-31 08:56:17.85873+00', 2, 'ops', 'approved', NULL);
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (7, '2026-12-31 08:56:20.147287+00', 1, 'stocktake', 'applied', 'Units: 1 done.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (8, '2026-12-31 08:56:20.532969+00', 2, 'stocktake', 'applied', 'Units: 1 done.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (9, '2026-12-31 08:56:20.775994+00', 5, 'stocktake', 'proposed', 'Set record_count in the row T of public.catalog to what is counted when the plan is applied.');
INSERT INTO stocktake.definitions VALUES ('phantom', DEFAULT, NULL, NULL);
INSERT INTO stocktake.definitions VALUES ('mis_stabled', DEFAULT, NULL, NULL);
INSERT INTO stocktake.event_outbox OVERRIDING SYSTEM VALUE VALUES (1, 'issue_opened', '{"ref_id": "1", "ref_table": "system_issues"}', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.event_outbox OVERRIDING SYSTEM VALUE VALUES (2, 'issue_opened', '{"ref_id": "2", "ref_table": "system_issues"}', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.event_outbox OVERRIDING SYSTEM VALUE VALUES (3, 'issue_opened', '{"ref_id": "3", "ref_table": "system_issues"}', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.event_outbox OVERRIDING SYSTEM VALUE VALUES (4, 'issue_opened', '{"ref_id": "4", "ref_table": "system_issues"}', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.event_outbox OVERRIDING SYSTEM VALUE VALUES (5, 'issue_opened', '{"ref_id": "5", "ref_table": "system_issues"}', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.event_outbox OVERRIDING SYSTEM VALUE VALUES (6, 'issue_opened', '{"ref_id": "6", "ref_table": "system_issues"}', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.event_outbox OVERRIDING SYSTEM VALUE VALUES (7, 'issue_resolved', '{"ref_id": "2", "ref_table": "system_issues"}', '2026-12-31 08:56:20.415646+00');
INSERT INTO stocktake.event_outbox OVERRIDING SYSTEM VALUE VALUES (8, 'issue_resolved', '{"ref_id": "6", "ref_table": "system_issues"}', '2026-12-31 08:56:20.675152+00');
INSERT INTO stocktake.event_outbox OVERRIDING SYSTEM VALUE VALUES (9, 'issue_archived', '{"ref_id": "1", "ref_table": "system_issues"}', '2026-12-31 08:56:21.419744+00');
INSERT INTO stocktake.event_type_registry VALUES ('issue_opened', 'An issue was opened or reopened');
INSERT INTO stocktake.event_type_registry VALUES ('issue_resolved', 'A full check no longer finds an issue');
INSERT INTO stocktake.event_type_registry VALUES ('issue_archived', 'A person archived an issue');
INSERT INTO stocktake.event_type_registry VALUES ('count_integrity.changed', 'An open issue has other units');
INSERT INTO stocktake.event_type_registry VALUES ('count_integrity.escalated', 'An issue stayed open past escalate_after');
INSERT INTO stocktake.event_type_registry VALUES ('label.classify', 'A long list needs a grouping dimension');
INSERT INTO stocktake.event_type_registry VALUES ('pin.created', 'A registry was pinned');
INSERT INTO stocktake.event_type_registry VALUES ('pin.removed', 'A registry was unpinned');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (1, 'issue_opened', 'system_issues', '1', '1', 1, 1, 1, 'warning', NULL, NULL, '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (2, 'issue_opened', 'system_issues', '2', '2', 2, 1, 1, 'warning', NULL, NULL, '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (3, 'issue_opened', 'system_issues', '3', '3', 3, 1, 1, 'warning', NULL, NULL, '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (4, 'issue_opened', 'system_issues', '4', '4', 4, 1, 1, 'warning', NULL, NULL, '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (5, 'issue_opened', 'system_issues', '5', '5', 5, 1, 1, 'warning', NULL, NULL, '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (6, 'issue_opened', 'system_issues', '6', '6', 6, 1, 1, 'warning', NULL, NULL, '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (7, 'issue_resolved', 'system_issues', '2', '7', 2, 2, 0, 'warning', NULL, NULL, '2026-12-31 08:56:20.415646+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (8, 'issue_resolved', 'system_issues', '6', '8', 6, 4, 0, 'warning', NULL, NULL, '2026-12-31 08:56:20.675152+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (9, 'issue_archived', 'system_issues', '1', '9', 1, NULL, 1, 'warning', 'ops', 'known', '2026-12-31 08:56:21.419744+00');
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (3, 'stray_file:photos', 'stray_file:photos', 'stray_file', 'registry', 'photos', true, 4, true, true, 'No row refers to 1 file in the folder photos.', 'Give each file a row, quarantine it, or add it to `ignore`.', '{"gap": -1, "rows": 1, "actual": 2, "orphan": 1, "counted": 1, "phantom": 0, "gap_parts": {"stray_files": -1}, "derived_files": 0, "ignored_files": 0, "pending_files": 0, "last_scan_date": null}', 1, 1, 'a2132cab354fd03af7f354344839ba68eadd220fcb0fad8b1cbf0b9756eb80a9', 1, '3154989699', '2026-12-31 08:56:15.001425+00', false, NULL, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (4, 'drift:T', 'drift:T', 'drift', 'registry', 'T', true, 9, true, true, 'In the catalog row of T, record_count is 3 but the live figure is 5.', 'Recount: set the stored counts to the live figures.', '{"gap": -2, "rows": 5, "actual": 5, "orphan": 0, "columns": {"record_count": {"live": 5, "stored": 3}}, "counted": 3, "phantom": 0, "gap_parts": {"stored_count_less_rows": -2}, "last_scan_date": null}', 1, 1, '65df488a4efffe4d1f9a102d397a8808e1b79a004372b26a355051a0f135e428', 1, '4044833988', '2026-12-31 08:56:15.001425+00', false, NULL, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (5, 'ghost:notes', 'ghost:notes', 'ghost', 'registry', 'notes', true, 11, true, true, '1 point in the table public.note_chunks belongs to no row of notes that should be indexed.', 'Delete these points from the index.', '{"gap": 0, "rows": 1, "actual": 1, "orphan": 0, "points": 1, "counted": 1, "phantom": 0, "gap_parts": {}, "pending_rows": 0, "mirror_points": 2, "last_scan_date": null, "points_without_a_key": 0}', 1, 1, '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', 1, '2925514815', '2026-12-31 08:56:15.001425+00', false, NULL, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (1, 'phantom:docs', 'phantom:docs', 'phantom', 'registry', 'docs', true, 2, true, true, '1 row of docs has no file in the folder up.', 'Restore the files from a backup, or correct the rows if the files were removed on purpose.', '{"gap": 1, "rows": 2, "model": "B", "actual": 1, "orphan": 0, "counted": 2, "phantom": 1, "examples": {"2": "lost.pdf is absent"}, "gap_parts": {"phantoms": 1}, "derived_files": 0, "ignored_files": 1, "pending_files": 0, "last_scan_date": null}', 1, 1, '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', 3, '1302157235', '2026-12-31 08:56:15.001425+00', false, 1, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (2, 'stray_file:docs', 'stray_file:docs', 'stray_file', 'registry', 'docs', true, 4, false, true, 'No row refers to 1 file in the folder up.', 'Give each file a row, quarantine it, or add it to `ignore`.', '{"gap": 0, "rows": 2, "actual": 2, "orphan": 1, "counted": 2, "phantom": 1, "gap_parts": {"phantoms": 1, "stray_files": -1}, "derived_files": 0, "ignored_files": 0, "pending_files": 0, "last_scan_date": null}', 1, 0, 'b0d648546a780fc258f863dec01e359a302386f43e051be172b2200fe88ede54', 1, '1302157235', '2026-12-31 08:56:15.001425+00', false, NULL, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (6, 'ghost:posts', 'ghost:posts', 'ghost', 'registry', 'posts', true, 11, false, true, '1 point in the table public.chunks belongs to no row of posts that should be indexed.', 'Delete these points from the index.', '{"gap": 0, "rows": 1, "actual": 1, "orphan": 0, "points": 1, "counted": 1, "phantom": 0, "gap_parts": {}, "pending_rows": 0, "mirror_points": 2, "last_scan_date": null, "points_without_a_key": 0}', 1, 0, '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', 1, '97105367', '2026-12-31 08:56:15.001425+00', false, NULL, NULL);
INSERT INTO stocktake.issue_units VALUES (1, '2');
INSERT INTO stocktake.issue_units VALUES (3, 'spare.jpg');
INSERT INTO stocktake.issue_units VALUES (4, 'record_count');
INSERT INTO stocktake.issue_units VALUES (5, '2');
INSERT INTO stocktake.job_details VALUES (1, 'cleanup', 'phantom:docs', 1, '2026-12-31 08:56:15.001425+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (2, 'cleanup', 'stray_file:docs', 2, '2026-12-31 08:56:15.001425+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (3, 'cleanup', 'stray_file:photos', 3, '2026-12-31 08:56:15.001425+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (4, 'cleanup', 'drift:T', 4, '2026-12-31 08:56:15.001425+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (5, 'cleanup', 'ghost:notes', 5, '2026-12-31 08:56:15.001425+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (6, 'cleanup', 'ghost:posts', 6, '2026-12-31 08:56:15.001425+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (7, 'cleanup', 'plan 1', NULL, '2026-12-31 08:56:17.358426+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (8, 'cleanup', 'plan 2', NULL, '2026-12-31 08:56:17.855287+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (9, 'cleanup', 'ghost:posts', 8, '2026-12-31 08:56:20.675152+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (10, 'cleanup', 'ghost:posts', NULL, '2026-12-31 08:56:20.765847+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (11, 'cleanup', 'phantom:docs', 9, '2026-12-31 08:56:21.419744+00', NULL, NULL);
INSERT INTO stocktake.job_migrations VALUES ('00.00.00_01_initial');
INSERT INTO stocktake.job_migrations VALUES ('00.05.00_01_drop_started_at_column');
INSERT INTO stocktake.job_migrations VALUES ('00.05.00_02_drop_started_at_column');
INSERT INTO stocktake.job_migrations VALUES ('00.05.00_03_drop_procrastinate_version_table');
INSERT INTO stocktake.job_migrations VALUES ('00.06.00_01_fix_procrastinate_fetch_job');
INSERT INTO stocktake.job_migrations VALUES ('00.07.01_01_fix_trigger_status_events_insert');
INSERT INTO stocktake.job_migrations VALUES ('00.08.01_01_add_queueing_lock_column');
INSERT INTO stocktake.job_migrations VALUES ('00.10.00_01_close_fetch_job_race_condition');
INSERT INTO stocktake.job_migrations VALUES ('00.10.00_02_add_defer_job_function');
INSERT INTO stocktake.job_migrations VALUES ('00.11.00_03_add_procrastinate_periodic_defers');
INSERT INTO stocktake.job_migrations VALUES ('00.12.00_01_add_foreign_key_index');
INSERT INTO stocktake.job_migrations VALUES ('00.14.00_01_add_locks_to_periodic_defer');
INSERT INTO stocktake.job_migrations VALUES ('00.15.02_01_fix_procrastinate_defer_periodic_job');
INSERT INTO stocktake.job_migrations VALUES ('00.16.00_01_add_finish_job_and_retry_job_functions');
INSERT INTO stocktake.job_migrations VALUES ('00.17.00_01_add_trigger_on_job_deletion');
INSERT INTO stocktake.job_migrations VALUES ('00.17.00_02_delete_finished_jobs');
INSERT INTO stocktake.job_migrations VALUES ('00.17.00_03_add_checks_to_finish_job');
INSERT INTO stocktake.job_migrations VALUES ('00.17.00_04_add_checks_to_retry_job');
INSERT INTO stocktake.job_migrations VALUES ('00.18.01_01_fix_finish_job_compat_issue');
INSERT INTO stocktake.job_migrations VALUES ('00.19.00_01_add_index_on_procrastinate_jobs');
INSERT INTO stocktake.job_migrations VALUES ('00.22.00_01_add_kwargs_to_defer_periodic_job');
INSERT INTO stocktake.job_migrations VALUES ('00.23.00_01_null_locks_excluded');
INSERT INTO stocktake.job_migrations VALUES ('01.00.00_01_remove_old_finish_job_function');
INSERT INTO stocktake.job_migrations VALUES ('01.01.01_01_job_id_bigint');
INSERT INTO stocktake.job_migrations VALUES ('02.00.03_01_add_job_priority');
INSERT INTO stocktake.job_migrations VALUES ('02.05.00_01_add_periodic_job_priority');
INSERT INTO stocktake.job_migrations VALUES ('02.06.00_01_add_cancel_states');
INSERT INTO stocktake.job_migrations VALUES ('02.08.00_01_add_additional_params_to_retry_job');
INSERT INTO stocktake.job_migrations VALUES ('02.14.01_01_add_indexes_for_fetch_job');
INSERT INTO stocktake.job_migrations VALUES ('03.00.00_01_pre_cancel_notification');
INSERT INTO stocktake.job_migrations VALUES ('03.00.00_50_post_cancel_notification');
INSERT INTO stocktake.job_migrations VALUES ('03.01.00_01_pre_add_heartbeat');
INSERT INTO stocktake.job_migrations VALUES ('03.01.00_50_post_add_heartbeat');
INSERT INTO stocktake.job_migrations VALUES ('03.02.00_01_pre_batch_defer_jobs');
INSERT INTO stocktake.job_migrations VALUES ('03.02.00_50_post_batch_defer_jobs');
INSERT INTO stocktake.job_migrations VALUES ('03.03.00_01_pre_priority_lock_fetch_job');
INSERT INTO stocktake.job_migrations VALUES ('03.04.00_01_pre_add_retry_failed_job_procedure');
INSERT INTO stocktake.job_migrations VALUES ('03.04.00_50_post_add_retry_failed_job_procedure');
INSERT INTO stocktake.migrations VALUES ('0001_core', '2026-12-31 08:56:14.781707+00');
INSERT INTO stocktake.migrations VALUES ('0002_issues', '2026-12-31 08:56:14.781707+00');
INSERT INTO stocktake.migrations VALUES ('0003_event_types', '2026-12-31 08:56:14.781707+00');
INSERT INTO stocktake.migrations VALUES ('0004_outbox', '2026-12-31 08:56:14.781707+00');
INSERT INTO stocktake.migrations VALUES ('0005_jobs', '2026-12-31 08:56:14.781707+00');
INSERT INTO stocktake.migrations VALUES ('0006_cleanup', '2026-12-31 08:56:14.781707+00');
INSERT INTO stocktake.migrations VALUES ('0007_surface', '2026-12-31 08:56:14.781707+00');
INSERT INTO stocktake.migrations VALUES ('0008_web', '2026-12-31 08:56:14.781707+00');
INSERT INTO stocktake.plan_units VALUES (3, 1, 'spare.jpg', 'move 16 bytes', '{"size": 16, "modified": 1798534574.4106424}', 'planned', '{}', NULL);
INSERT INTO stocktake.plan_units VALUES (4, 1, '2', 'delete 1 point', '{"points": ["2"]}', 'planned', '{}', NULL);
INSERT INTO stocktake.plan_units VALUES (1, 1, 'old/leftover.pdf', 'move 19 bytes', '{"size": 19, "modified": 1798534574.4104705}', 'done', '{"intended": true}', NULL);
INSERT INTO stocktake.plan_units VALUES (2, 1, '2', 'delete 1 point', '{"points": ["2"]}', 'done', '{"points": [{"id": "2", "packed": "eAGrVkrKT6lUslJQKinPV9JRUMpMAXGMQMyC/OISCKcWANenCjY=", "values": {"post": [2]}}]}', NULL);
INSERT INTO stocktake.plan_units VALUES (5, 1, 'record_count', '3 -> 5', '{"live": 5, "stored": 3}', 'planned', '{}', NULL);
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (3, 3, 'quarantine', 'pending', 'Move 1 file to a new folder under .stocktake-quarantine/ in the folder photos.', '{}', '{"call": null, "root": "photos"}', '8ebbe3666d718257d95abf7e30d8fe622588bad4f1b96a6110b7a0bceba75ce4', 1, 0, 16, 1, 2, false, false, true, '0bbb621995044b0298812f4dc3c480b7', true, 'dev', '2026-12-31 08:56:16.336926+00', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL);
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (4, 5, 'delete_points', 'pending', 'Delete 1 point, of 1 key, from the table public.note_chunks.', '{}', '{"key": "note", "call": null, "rows": "public.notes", "table": "note_chunks", "where": null, "qdrant": null, "collection": null, "rows_where": null, "api_key_env": "QDRANT_API_KEY"}', 'e90fb5366f99cd2b223116ba50f4523d4de86cdbaca1f76e38698e9e3fb315b0', 1, 0, 0, 1, 2, false, false, true, '114da11b74c84533855b562a64fd3b0a', true, 'dev', '2026-12-31 08:56:16.799381+00', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL);
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (1, 2, 'quarantine', 'applied', 'Move 1 file to a new folder under .stocktake-quarantine/ in the folder up.', '{}', '{"call": null, "root": "up"}', '776b2d779b6a1b27a1463d0594121f42b4c4cc1d0c234a674adc5b0469894d00', 1, 0, 19, 1, 2, false, false, true, '4d8ebbe3f3e541378992bdb3beb163cc', true, 'dev', '2026-12-31 08:56:15.430404+00', 'ops', '2026-12-31 08:56:17.358426+00', NULL, '2026-12-31 08:56:20.134003+00', 1, false, NULL, 'Units: 1 done.');
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (2, 6, 'delete_points', 'applied', 'Delete 1 point, of 1 key, from the table public.chunks.', '{}', '{"key": "post", "call": null, "rows": "public.posts", "table": "chunks", "where": null, "qdrant": null, "collection": null, "rows_where": null, "api_key_env": "QDRANT_API_KEY"}', 'fec9b8e05b0d4b02f61d8771e9213a63e24b46a7e68b9ababf4eea1c8ecc18ee', 1, 0, 0, 1, 2, false, false, true, '264e8a239c3c4c44b774ca8f6c02932c', true, 'dev', '2026-12-31 08:56:15.880777+00', 'ops', '2026-12-31 08:56:17.855287+00', NULL, '2026-12-31 08:56:20.509935+00', 3, false, NULL, 'Units: 1 done.');
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (5, 4, 'recount', 'pending', 'Set record_count in the row T of public.catalog to what is counted when the plan is applied.', '{}', '{"call": null, "catalog": "public.catalog"}', '4aeb34de2fe3efd069fb6709f99d3cead8a525ad25029c23560c7a3ccef4c969', 1, 0, 0, 0, 0, false, false, true, '3772d7831a29445cbc669b7989d31df1', false, 'stocktake', '2026-12-31 08:56:20.744123+00', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL);
INSERT INTO stocktake.procrastinate_events VALUES (1, 1, 'deferred', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.procrastinate_events VALUES (2, 2, 'deferred', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.procrastinate_events VALUES (3, 3, 'deferred', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.procrastinate_events VALUES (4, 4, 'deferred', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.procrastinate_events VALUES (5, 5, 'deferred', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.procrastinate_events VALUES (6, 6, 'deferred', '2026-12-31 08:56:15.001425+00');
INSERT INTO stocktake.procrastinate_events VALUES (7, 7, 'deferred', '2026-12-31 08:56:17.358426+00');
INSERT INTO stocktake.procrastinate_events VALUES (8, 8, 'deferred', '2026-12-31 08:56:17.855287+00');
INSERT INTO stocktake.procrastinate_events VALUES (9, 7, 'started', '2026-12-31 08:56:18.461956+00');
INSERT INTO stocktake.procrastinate_events VALUES (10, 8, 'started', '2026-12-31 08:56:18.475789+00');
INSERT INTO stocktake.procrastinate_events VALUES (11, 1, 'started', '2026-12-31 08:56:18.498503+00');
INSERT INTO stocktake.procrastinate_events VALUES (12, 7, 'succeeded', '2026-12-31 08:56:20.480978+00');
INSERT INTO stocktake.procrastinate_events VALUES (13, 2, 'started', '2026-12-31 08:56:20.486997+00');
INSERT INTO stocktake.procrastinate_events VALUES (14, 2, 'succeeded', '2026-12-31 08:56:20.496384+00');
INSERT INTO stocktake.procrastinate_events VALUES (15, 3, 'started', '2026-12-31 08:56:20.502572+00');
INSERT INTO stocktake.procrastinate_events VALUES (16, 1, 'succeeded', '2026-12-31 08:56:20.588781+00');
INSERT INTO stocktake.procrastinate_events VALUES (17, 4, 'started', '2026-12-31 08:56:20.594696+00');
INSERT INTO stocktake.procrastinate_events VALUES (18, 3, 'succeeded', '2026-12-31 08:56:20.650374+00');
INSERT INTO stocktake.procrastinate_events VALUES (19, 5, 'started', '2026-12-31 08:56:20.666115+00');
INSERT INTO stocktake.procrastinate_events VALUES (20, 5, 'succeeded', '2026-12-31 08:56:20.688198+00');
INSERT INTO stocktake.procrastinate_events VALUES (21, 6, 'started', '2026-12-31 08:56:20.706217+00');
INSERT INTO stocktake.procrastinate_events VALUES (22, 9, 'deferred', '2026-12-31 08:56:20.675152+00');
INSERT INTO stocktake.procrastinate_events VALUES (23, 6, 'succeeded', '2026-12-31 08:56:20.76861+00');
INSERT INTO stocktake.procrastinate_events VALUES (24, 9, 'started', '2026-12-31 08:56:20.773185+00');
INSERT INTO stocktake.procrastinate_events VALUES (25, 10, 'deferred', '2026-12-31 08:56:20.765847+00');
INSERT INTO stocktake.procrastinate_events VALUES (26, 4, 'succeeded', '2026-12-31 08:56:20.787332+00');
INSERT INTO stocktake.procrastinate_events VALUES (27, 9, 'succeeded', '2026-12-31 08:56:20.797915+00');
INSERT INTO stocktake.procrastinate_events VALUES (28, 10, 'started', '2026-12-31 08:56:20.804587+00');
INSERT INTO stocktake.procrastinate_events VALUES (29, 8, 'succeeded', '2026-12-31 08:56:20.799232+00');
INSERT INTO stocktake.procrastinate_events VALUES (30, 10, 'succeeded', '2026-12-31 08:56:20.819571+00');
INSERT INTO stocktake.procrastinate_events VALUES (31, 11, 'deferred', '2026-12-31 08:56:21.419744+00');
INSERT INTO stocktake.procrastinate_jobs VALUES (7, 'stocktake', 'plan', 3, NULL, NULL, '{"plan_id": 1}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (2, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "stray_file:docs"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (1, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "phantom:docs"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (3, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "stray_file:photos"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (5, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "ghost:notes"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (6, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "ghost:posts"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (4, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "drift:T"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (9, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "ghost:posts"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (8, 'stocktake', 'plan', 3, NULL, NULL, '{"plan_id": 2}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (10, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "ghost:posts"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (11, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "phantom:docs"}', 'todo', NULL, 0, false, NULL);
INSERT INTO stocktake.registries VALUES ('T', 'T', 'A', 'tags', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', true, 3, 5, 0, 0, true, '{"rows": 5, "gap_parts": {"stored_count_less_rows": -2}}', '2026-12-31 08:56:14.844135+00');
INSERT INTO stocktake.registries VALUES ('notes', 'notes', 'A', 'notes', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', false, 1, 1, 0, 0, true, '{"rows": 1, "gap_parts": {}, "pending_rows": 0, "mirror_points": 2}', '2026-12-31 08:56:14.844135+00');
INSERT INTO stocktake.registries VALUES ('photos', 'photos', 'B', 'photos', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', false, 1, 2, 1, 0, true, '{"rows": 1, "gap_parts": {"stray_files": -1}, "derived_files": 0, "ignored_files": 0, "pending_files": 0}', '2026-12-31 08:56:14.844135+00');
INSERT INTO stocktake.registries VALUES ('docs', 'docs', 'B', 'docs', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', false, 2, 1, 0, 1, true, '{"rows": 2, "gap_parts": {"phantoms": 1}, "derived_files": 0, "ignored_files": 1, "pending_files": 0}', '2026-12-31 08:56:20.300972+00');
INSERT INTO stocktake.registries VALUES ('posts', 'posts', 'A', 'posts', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', false, 1, 1, 0, 0, true, '{"rows": 1, "gap_parts": {}, "pending_rows": 0, "mirror_points": 1}', '2026-12-31 08:56:20.55322+00');
INSERT INTO stocktake.registry_history VALUES ('T', '2026-12-31 08:00:00+00', 3, 5, 0, 0);
INSERT INTO stocktake.registry_history VALUES ('notes', '2026-12-31 08:00:00+00', 1, 1, 0, 0);
INSERT INTO stocktake.registry_history VALUES ('photos', '2026-12-31 08:00:00+00', 1, 2, 1, 0);
INSERT INTO stocktake.registry_history VALUES ('posts', '2026-12-31 08:00:00+00', 1, 1, 0, 0);
INSERT INTO stocktake.registry_history VALUES ('docs', '2026-12-31 08:00:00+00', 2, 1, 0, 1);
INSERT INTO stocktake.scans VALUES (1, '2026-12-31 08:56:14.844135+00', '2026-12-31 08:56:15.030567+00', true, NULL);
INSERT INTO stocktake.scans VALUES (2, '2026-12-31 08:56:20.15341+00', '2026-12-31 08:56:20.477147+00', true, 'plan');
INSERT INTO stocktake.scans VALUES (3, '2026-12-31 08:56:20.300972+00', '2026-12-31 08:56:20.57331+00', true, 'recheck');
INSERT INTO stocktake.scans VALUES (4, '2026-12-31 08:56:20.55322+00', '2026-12-31 08:56:20.759516+00', true, 'plan');
INSERT INTO stocktake.scopes VALUES ('site checks', 1);
INSERT INTO stocktake.scopes VALUES ('T', 1);
INSERT INTO stocktake.scopes VALUES ('notes', 1);
INSERT INTO stocktake.scopes VALUES ('photos', 1);
INSERT INTO stocktake.scopes VALUES ('docs', 3);
INSERT INTO stocktake.scopes VALUES ('registries', 4);
INSERT INTO stocktake.scopes VALUES ('posts', 4);
INSERT INTO stocktake.scopes VALUES ('public.catalog', 4);
INSERT INTO stocktake.scopes VALUES ('watched-database', 4);
INSERT INTO stocktake.system_issues VALUES (3, 'No row refers to 1 file in the folder photos.', 'thiếu_mã_định_danh', 'warning', 'open', 'registry', 'photos', 'registries-pivot-count-integrity', 'data_fault', 'stray_file', 'stray_file:photos', 'a2132cab354fd03af7f354344839ba68eadd220fcb0fad8b1cbf0b9756eb80a9', '{"gap": -1, "rows": 1, "count": 1, "actual": 2, "orphan": 1, "counted": 1, "phantom": 0, "gap_parts": {"stray_files": -1}, "next_action": "Give each file a row, quarantine it, or add it to `ignore`.", "derived_files": 0, "ignored_files": 0, "pending_files": 0, "last_scan_date": null}', 1, '2026-12-31 08:56:15.001425+00', '2026-12-31 08:56:15.001425+00', 0);
INSERT INTO stocktake.system_issues VALUES (4, 'In the catalog row of T, record_count is 3 but the live figure is 5.', 'sai_lệch_dữ_liệu', 'warning', 'open', 'registry', 'T', 'registries-pivot-count-integrity', 'sync_fault', 'drift', 'drift:T', '65df488a4efffe4d1f9a102d397a8808e1b79a004372b26a355051a0f135e428', '{"gap": -2, "rows": 5, "count": 1, "actual": 5, "orphan": 0, "columns": {"record_count": {"live": 5, "stored": 3}}, "counted": 3, "phantom": 0, "gap_parts": {"stored_count_less_rows": -2}, "next_action": "Recount: set the stored counts to the live figures.", "last_scan_date": null}', 1, '2026-12-31 08:56:15.001425+00', '2026-12-31 08:56:15.001425+00', 0);
INSERT INTO stocktake.system_issues VALUES (5, '1 point in the table public.note_chunks belongs to no row of notes that should be indexed.', 'kb_pg_sync_drift', 'warning', 'open', 'registry', 'notes', 'registries-pivot-count-integrity', 'sync_fault', 'ghost', 'ghost:notes', '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', '{"gap": 0, "rows": 1, "count": 1, "actual": 1, "orphan": 0, "points": 1, "counted": 1, "phantom": 0, "gap_parts": {}, "next_action": "Delete these points from the index.", "pending_rows": 0, "mirror_points": 2, "last_scan_date": null, "points_without_a_key": 0}', 1, '2026-12-31 08:56:15.001425+00', '2026-12-31 08:56:15.001425+00', 0);
INSERT INTO stocktake.system_issues VALUES (2, 'No row refers to 1 file in the folder up.', 'thiếu_mã_định_danh', 'warning', 'resolved', 'registry', 'docs', 'registries-pivot-count-integrity', 'data_fault', 'stray_file', 'stray_file:docs', 'b0d648546a780fc258f863dec01e359a302386f43e051be172b2200fe88ede54', '{"gap": 0, "rows": 2, "count": 1, "actual": 2, "orphan": 1, "counted": 2, "phantom": 1, "gap_parts": {"phantoms": 1, "stray_files": -1}, "next_action": "Give each file a row, quarantine it, or add it to `ignore`.", "derived_files": 0, "ignored_files": 0, "pending_files": 0, "last_scan_date": null}', 1, '2026-12-31 08:56:15.001425+00', '2026-12-31 08:56:15.001425+00', 0);
INSERT INTO stocktake.system_issues VALUES (6, '1 point in the table public.chunks belongs to no row of posts that should be indexed.', 'kb_pg_sync_drift', 'warning', 'resolved', 'registry', 'posts', 'registries-pivot-count-integrity', 'sync_fault', 'ghost', 'ghost:posts', '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', '{"gap": 0, "rows": 1, "count": 1, "actual": 1, "orphan": 0, "points": 1, "counted": 1, "phantom": 0, "gap_parts": {}, "next_action": "Delete these points from the index.", "pending_rows": 0, "mirror_points": 2, "last_scan_date": null, "points_without_a_key": 0}', 1, '2026-12-31 08:56:15.001425+00', '2026-12-31 08:56:15.001425+00', 0);
INSERT INTO stocktake.system_issues VALUES (1, '1 row of docs has no file in the folder up.', 'count_integrity_phantom', 'warning', 'archived', 'registry', 'docs', 'registries-pivot-count-integrity', 'sync_fault', 'phantom', 'phantom:docs', '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', '{"gap": 1, "rows": 2, "count": 1, "model": "B", "actual": 1, "orphan": 0, "counted": 2, "phantom": 1, "examples": {"2": "lost.pdf is absent"}, "gap_parts": {"phantoms": 1}, "next_action": "Restore the files from a backup, or correct the rows if the files were removed on purpose.", "derived_files": 0, "ignored_files": 1, "pending_files": 0, "last_scan_date": null}', 3, '2026-12-31 08:56:15.001425+00', '2026-12-31 08:56:20.520772+00', 0);
INSERT INTO stocktake.verification_contracts VALUES ('count_integrity', 'stocktake.fn_count_integrity_check', 'SELECT code, ok, reason FROM stocktake.fn_count_integrity_check()', 'Passes when every row is ok. Fails when a count is wrong, a source is unreadable, or scans have stopped.');
SELECT pg_catalog.setval('stocktake.audit_log_id_seq', 9, true);
SELECT pg_catalog.setval('stocktake.event_outbox_id_seq', 9, true);
SELECT pg_catalog.setval('stocktake.events_id_seq', 9, true);
SELECT pg_catalog.setval('stocktake.findings_id_seq', 8, true);
SELECT pg_catalog.setval('stocktake.job_decisions_id_seq', 1, false);
SELECT pg_catalog.setval('stocktake.pins_id_seq', 1, false);
SELECT pg_catalog.setval('stocktake.plans_id_seq', 5, true);
SELECT pg_catalog.setval('stocktake.procrastinate_events_id_seq', 31, true);
SELECT pg_catalog.setval('stocktake.procrastinate_jobs_id_seq', 11, true);
SELECT pg_catalog.setval('stocktake.procrastinate_periodic_defers_id_seq', 1, false);
SELECT pg_catalog.setval('stocktake.procrastinate_workers_id_seq', 1, true);
SELECT pg_catalog.setval('stocktake.scan_numbers', 4, true);
SELECT pg_catalog.setval('stocktake.system_issues_id_seq', 6, true);
SELECT pg_catalog.setval('stocktake.tokens_id_seq', 1, false);
ALTER TABLE ONLY public.catalog
    ADD CONSTRAINT catalog_pkey PRIMARY KEY (code);
ALTER TABLE ONLY public.chunks
    ADD CONSTRAINT chunks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.docs
    ADD CONSTRAINT docs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.note_chunks
    ADD CONSTRAINT note_chunks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.photos
    ADD CONSTRAINT photos_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.browser_sessions
    ADD CONSTRAINT browser_sessions_pkey PRIMARY KEY (secret_hash);
ALTER TABLE ONLY stocktake.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (condition);
ALTER TABLE ONLY stocktake.digest_items
    ADD CONSTRAINT digest_items_pkey PRIMARY KEY (scan_id, coalesce_key, change);
ALTER TABLE ONLY stocktake.event_outbox
    ADD CONSTRAINT event_outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.event_type_registry
    ADD CONSTRAINT event_type_registry_pkey PRIMARY KEY (event_type);
ALTER TABLE ONLY stocktake.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.findings
    ADD CONSTRAINT findings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.job_decisions
    ADD CONSTRAINT job_decisions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.job_details
    ADD CONSTRAINT job_details_pkey PRIMARY KEY (job_id);
ALTER TABLE ONLY stocktake.job_migrations
    ADD CONSTRAINT job_migrations_pkey PRIMARY KEY (name);
ALTER TABLE ONLY stocktake.labels
    ADD CONSTRAINT labels_pkey PRIMARY KEY (code);
ALTER TABLE ONLY stocktake.mentions
    ADD CONSTRAINT mentions_pkey PRIMARY KEY (finding_id);
ALTER TABLE ONLY stocktake.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (name);
ALTER TABLE ONLY stocktake.findings
    ADD CONSTRAINT one_finding_per_key UNIQUE (coalesce_key);
ALTER TABLE ONLY stocktake.pins
    ADD CONSTRAINT pins_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.plan_units
    ADD CONSTRAINT plan_units_pkey PRIMARY KEY (plan_id, "position");
ALTER TABLE ONLY stocktake.plans
    ADD CONSTRAINT plans_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.procrastinate_events
    ADD CONSTRAINT procrastinate_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_unique UNIQUE (task_name, periodic_id, defer_timestamp);
ALTER TABLE ONLY stocktake.procrastinate_workers
    ADD CONSTRAINT procrastinate_workers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.registries
    ADD CONSTRAINT registries_pkey PRIMARY KEY (code);
ALTER TABLE ONLY stocktake.registry_history
    ADD CONSTRAINT registry_history_pkey PRIMARY KEY (code, hour);
ALTER TABLE ONLY stocktake.scans
    ADD CONSTRAINT scans_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (every);
ALTER TABLE ONLY stocktake.scopes
    ADD CONSTRAINT scopes_pkey PRIMARY KEY (scope);
ALTER TABLE ONLY stocktake.site_checks
    ADD CONSTRAINT site_checks_pkey PRIMARY KEY (one_row);
ALTER TABLE ONLY stocktake.subscribers
    ADD CONSTRAINT subscribers_pkey PRIMARY KEY (kind, name);
ALTER TABLE ONLY stocktake.system_issues
    ADD CONSTRAINT system_issues_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.tokens
    ADD CONSTRAINT tokens_secret_hash_key UNIQUE (secret_hash);
ALTER TABLE ONLY stocktake.verification_contracts
    ADD CONSTRAINT verification_contracts_pkey PRIMARY KEY (code);
CREATE INDEX audit_log_of_a_plan ON stocktake.audit_log USING btree (plan_id, id);
CREATE INDEX events_of_a_finding ON stocktake.events USING btree (finding_id, id);
CREATE INDEX events_of_a_scan ON stocktake.events USING btree (scan_id);
CREATE INDEX findings_that_hold ON stocktake.findings USING btree (scope) WHERE holds;
CREATE INDEX idx_procrastinate_jobs_worker_not_null ON stocktake.procrastinate_jobs USING btree (worker_id) WHERE ((worker_id IS NOT NULL) AND (status = 'doing'::stocktake.procrastinate_job_status));
CREATE INDEX idx_procrastinate_workers_last_heartbeat ON stocktake.procrastinate_workers USING btree (last_heartbeat);
CREATE INDEX issue_units_in_order ON stocktake.issue_units USING btree (finding_id, stocktake.unit_order(unit) COLLATE "C");
CREATE INDEX jobs_about_a_subject ON stocktake.job_details USING btree (subject, job_id);
CREATE INDEX jobs_of_an_event ON stocktake.job_details USING btree (event_id);
CREATE UNIQUE INDEX one_issue_per_key ON stocktake.system_issues USING btree (coalesce_key) WHERE (source = 'registries-pivot-count-integrity'::text);
CREATE UNIQUE INDEX one_live_token_per_name ON stocktake.tokens USING btree (name) WHERE (revoked_at IS NULL);
CREATE UNIQUE INDEX one_pending_plan_per_action ON stocktake.plans USING btree (finding_id, action) WHERE (status = 'pending'::text);
CREATE UNIQUE INDEX one_pin_per_registry ON stocktake.pins USING btree (code) WHERE (removed_at IS NULL);
CREATE INDEX plans_of_a_finding ON stocktake.plans USING btree (finding_id);
CREATE INDEX procrastinate_events_job_id_fkey_v1 ON stocktake.procrastinate_events USING btree (job_id);
CREATE INDEX procrastinate_jobs_id_lock_idx_v1 ON stocktake.procrastinate_jobs USING btree (id, lock) WHERE (status = ANY (ARRAY['todo'::stocktake.procrastinate_job_status, 'doing'::stocktake.procrastinate_job_status]));
CREATE UNIQUE INDEX procrastinate_jobs_lock_idx_v1 ON stocktake.procrastinate_jobs USING btree (lock) WHERE (status = 'doing'::stocktake.procrastinate_job_status);
CREATE INDEX procrastinate_jobs_priority_idx_v1 ON stocktake.procrastinate_jobs USING btree (priority DESC, id) WHERE (status = 'todo'::stocktake.procrastinate_job_status);
CREATE INDEX procrastinate_jobs_queue_name_idx_v1 ON stocktake.procrastinate_jobs USING btree (queue_name);
CREATE UNIQUE INDEX procrastinate_jobs_queueing_lock_idx_v1 ON stocktake.procrastinate_jobs USING btree (queueing_lock) WHERE (status = 'todo'::stocktake.procrastinate_job_status);
CREATE INDEX procrastinate_periodic_defers_job_id_fkey_v1 ON stocktake.procrastinate_periodic_defers USING btree (job_id);
CREATE INDEX registry_history_by_age ON stocktake.registry_history USING btree (hour);
CREATE INDEX scans_by_age ON stocktake.scans USING btree (started_at);
CREATE INDEX unconfirmed_plans ON stocktake.plans USING btree (id) WHERE unconfirmed;
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON stocktake.audit_log FOR EACH STATEMENT EXECUTE FUNCTION stocktake.refuse_rewriting();
CREATE TRIGGER procrastinate_jobs_notify_queue_job_aborted_v1 AFTER UPDATE OF abort_requested ON stocktake.procrastinate_jobs FOR EACH ROW WHEN (((old.abort_requested = false) AND (new.abort_requested = true) AND (new.status = 'doing'::stocktake.procrastinate_job_status))) EXECUTE FUNCTION stocktake.procrastinate_notify_queue_abort_job_v1();
CREATE TRIGGER procrastinate_jobs_notify_queue_job_inserted_v1 AFTER INSERT ON stocktake.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::stocktake.procrastinate_job_status)) EXECUTE FUNCTION stocktake.procrastinate_notify_queue_job_inserted_v1();
CREATE TRIGGER procrastinate_trigger_abort_requested_events_v1 AFTER UPDATE OF abort_requested ON stocktake.procrastinate_jobs FOR EACH ROW WHEN ((new.abort_requested = true)) EXECUTE FUNCTION stocktake.procrastinate_trigger_abort_requested_events_procedure_v1();
CREATE TRIGGER procrastinate_trigger_delete_jobs_v1 BEFORE DELETE ON stocktake.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION stocktake.procrastinate_unlink_periodic_defers_v1();
CREATE TRIGGER procrastinate_trigger_scheduled_events_v1 AFTER INSERT OR UPDATE ON stocktake.procrastinate_jobs FOR EACH ROW WHEN (((new.scheduled_at IS NOT NULL) AND (new.status = 'todo'::stocktake.procrastinate_job_status))) EXECUTE FUNCTION stocktake.procrastinate_trigger_function_scheduled_events_v1();
CREATE TRIGGER procrastinate_trigger_status_events_insert_v1 AFTER INSERT ON stocktake.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::stocktake.procrastinate_job_status)) EXECUTE FUNCTION stocktake.procrastinate_trigger_function_status_events_insert_v1();
CREATE TRIGGER procrastinate_trigger_status_events_update_v1 AFTER UPDATE OF status ON stocktake.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION stocktake.procrastinate_trigger_function_status_events_update_v1();
ALTER TABLE ONLY stocktake.audit_log
    ADD CONSTRAINT audit_log_plan_id_fkey FOREIGN KEY (plan_id) REFERENCES stocktake.plans(id);
ALTER TABLE ONLY stocktake.browser_sessions
    ADD CONSTRAINT browser_sessions_token_id_fkey FOREIGN KEY (token_id) REFERENCES stocktake.tokens(id);
ALTER TABLE ONLY stocktake.digest_items
    ADD CONSTRAINT digest_items_scan_id_fkey FOREIGN KEY (scan_id) REFERENCES stocktake.scans(id) ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE ONLY stocktake.events
    ADD CONSTRAINT events_finding_id_fkey FOREIGN KEY (finding_id) REFERENCES stocktake.findings(id);
ALTER TABLE ONLY stocktake.job_details
    ADD CONSTRAINT job_details_job_id_fkey FOREIGN KEY (job_id) REFERENCES stocktake.procrastinate_jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY stocktake.mentions
    ADD CONSTRAINT mentions_finding_id_fkey FOREIGN KEY (finding_id) REFERENCES stocktake.findings(id);
ALTER TABLE ONLY stocktake.plans
    ADD CONSTRAINT plans_finding_id_fkey FOREIGN KEY (finding_id) REFERENCES stocktake.findings(id);
ALTER TABLE ONLY stocktake.procrastinate_events
    ADD CONSTRAINT procrastinate_events_job_id_fkey FOREIGN KEY (job_id) REFERENCES stocktake.procrastinate_jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY stocktake.procrastinate_jobs
    ADD CONSTRAINT procrastinate_jobs_worker_id_fkey FOREIGN KEY (worker_id) REFERENCES stocktake.procrastinate_workers(id) ON DELETE SET NULL;
ALTER TABLE ONLY stocktake.procrastinate_periodic_defers
    ADD CONSTRAINT procrastinate_periodic_defers_job_id_fkey FOREIGN KEY (job_id) REFERENCES stocktake.procrastinate_jobs(id);
ALTER TABLE ONLY stocktake.event_outbox
    ADD CONSTRAINT register_before_emit FOREIGN KEY (event_type) REFERENCES stocktake.event_type_registry(event_type);
ALTER TABLE ONLY stocktake.registry_history
    ADD CONSTRAINT registry_history_code_fkey FOREIGN KEY (code) REFERENCES stocktake.registries(code) ON DELETE CASCADE;
