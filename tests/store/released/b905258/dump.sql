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
    SET jit TO 'off'
    AS $$
    SELECT code, verification_status = 'verified',
           concat_ws(': ', verification_status, nullif(array_to_string(warning_flags, ', '), ''))
    FROM registry_status
    UNION ALL
    SELECT scope, false,
           concat_ws(', ', string_agg(flag, ', ' ORDER BY urgency), CASE WHEN NOT bool_and(rechecked) THEN 'not_rechecked' END)
    FROM flagged_findings f
    WHERE archived_count IS NULL AND NOT EXISTS (SELECT FROM registries r WHERE r.code = f.registry_code)
    GROUP BY scope
    UNION ALL
    SELECT '(issues)', false, 'could not be filed: ' || string_agg(coalesce_key, ', ' ORDER BY coalesce_key)
    FROM flagged_findings WHERE unfiled IS NOT NULL HAVING count(*) > 0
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
    SELECT CASE WHEN applies AND status <> 'RATIFIED' THEN 'PIVOT_MISSING' ELSE 'RATIFIED' END
    FROM definitions WHERE condition = 'phantom'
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
CREATE TABLE public.flags (
    id integer
);
CREATE TABLE public.note_chunks (
    id integer NOT NULL,
    note integer
);
CREATE TABLE public.notes (
    id integer NOT NULL
);
CREATE TABLE public.outbox (
    id integer NOT NULL,
    event_type text NOT NULL,
    subject_table text,
    subject_ref text,
    payload jsonb,
    stocktake_type text
);
CREATE SEQUENCE public.outbox_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.outbox_id_seq OWNED BY public.outbox.id;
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
CREATE TABLE public.tickets (
    id integer NOT NULL,
    title text NOT NULL,
    issue_type text,
    evidence_snapshot json,
    severity text,
    status text,
    entity_type text,
    entity_code text,
    source text,
    issue_class text,
    sub_class text,
    coalesce_key text,
    violation_hash text,
    occurrence_count integer,
    reopen_count integer,
    first_seen_at timestamp with time zone,
    last_seen_at timestamp with time zone
);
CREATE SEQUENCE public.tickets_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.tickets_id_seq OWNED BY public.tickets.id;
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
CREATE TABLE stocktake.bindings (
    id bigint NOT NULL,
    database_name text NOT NULL,
    system_identifier text,
    store_name text NOT NULL,
    store_identifier text,
    bound_by text NOT NULL,
    bound_at timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE stocktake.bindings ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME stocktake.bindings_id_seq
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
    ratified_at timestamp with time zone,
    applies boolean DEFAULT true NOT NULL
);
CREATE TABLE stocktake.digest_items (
    scan_id bigint NOT NULL,
    coalesce_key text NOT NULL,
    change text NOT NULL,
    condition text NOT NULL,
    severity text NOT NULL,
    summary text NOT NULL,
    next_action text NOT NULL,
    unit_count bigint,
    announced_by bigint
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
    archived_until timestamp with time zone,
    registry_code text,
    details_digest text,
    unfiled text,
    resolved_at timestamp with time zone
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
            WHEN (d.applies AND (d.status = 'LAW_DEFINITION_GAP'::text)) THEN '(unconfirmed)'::text
            ELSE ''::text
        END) AS flag,
    f.registry_code,
    f.unfiled
   FROM (stocktake.findings f
     LEFT JOIN stocktake.definitions d USING (condition))
  WHERE (f.holds AND (f.rechecked OR (f.archived_count IS NULL)));
CREATE TABLE stocktake.issue_units (
    finding_id bigint NOT NULL,
    unit text NOT NULL,
    detail text DEFAULT ''::text NOT NULL,
    wrong_since timestamp with time zone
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
CREATE TABLE stocktake.notes (
    topic text NOT NULL,
    key_hash uuid NOT NULL,
    key text NOT NULL,
    value text NOT NULL
);
CREATE UNLOGGED TABLE stocktake.pieces (
    scan_id bigint NOT NULL,
    name text NOT NULL,
    work text NOT NULL,
    meant_for integer NOT NULL,
    instructions bytea NOT NULL,
    taken_by text,
    taken_at timestamp with time zone,
    result bytea,
    offered_at timestamp with time zone DEFAULT now() NOT NULL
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
    result text,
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
    options jsonb DEFAULT '{}'::jsonb NOT NULL,
    large_reasons text[] DEFAULT '{}'::text[] NOT NULL,
    unmendable bigint DEFAULT 0 NOT NULL,
    effect_due_at timestamp with time zone,
    database_name text,
    system_identifier text,
    CONSTRAINT known_plan_status CHECK ((status = ANY (ARRAY['pending'::text, 'approved'::text, 'applied'::text, 'skipped'::text, 'rejected'::text, 'superseded'::text, 'failed'::text, 'undone'::text]))),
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
    scanned_at timestamp with time zone,
    cost interval
);
CREATE TABLE stocktake.registry_history (
    code text NOT NULL,
    hour timestamp with time zone NOT NULL,
    counted bigint,
    actual bigint,
    orphan bigint,
    phantom bigint,
    worst bigint
);
CREATE VIEW stocktake.registry_status AS
 WITH RECURSIVE flagged AS (
         SELECT flagged_findings.registry_code,
            array_agg(flagged_findings.flag ORDER BY flagged_findings.urgency, flagged_findings.scope) AS flags,
            bool_or(flagged_findings.is_mismatch) AS failed,
            bool_or(((NOT flagged_findings.is_mismatch) OR (flagged_findings.condition = 'missing_table'::text))) AS explains_gaps,
            bool_and(flagged_findings.rechecked) AS rechecked,
            (array_agg(flagged_findings.next_action ORDER BY flagged_findings.urgency, flagged_findings.scope))[1] AS next_action
           FROM stocktake.flagged_findings
          WHERE (flagged_findings.registry_code IS NOT NULL)
          GROUP BY flagged_findings.registry_code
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
            r.cost,
            f.flags,
            f.rechecked,
            f.next_action,
            age.is_stale,
            ((r.scanned_at IS NOT NULL) AND (NOT r.fully_checked) AND (f.explains_gaps IS NOT TRUE)) AS partly_checked,
                CASE
                    WHEN f.failed THEN 1
                    WHEN ((f.flags IS NOT NULL) OR (NOT r.fully_checked)) THEN 2
                    WHEN age.is_stale THEN 3
                    ELSE 4
                END AS rank
           FROM (stocktake.registries r
             LEFT JOIN flagged f ON ((f.registry_code = r.code))),
            LATERAL ( SELECT COALESCE(((r.scanned_at + r.stale_after) < now()), false) AS is_stale) age
        ), parts AS (
         SELECT rollup.code AS rollup,
            child.code AS part
           FROM (stocktake.registries rollup
             JOIN stocktake.registries child ON ((child.parent_code = rollup.code)))
          WHERE (rollup.model = 'rollup'::text)
        UNION
         SELECT registries.code,
            unnest(registries.leaves) AS unnest
           FROM stocktake.registries
        ), inherited AS (
         SELECT judged_1.code,
            judged_1.rank
           FROM judged judged_1
          WHERE (judged_1.rank < 4)
        UNION
         SELECT parts.rollup,
            inherited.rank
           FROM (inherited
             JOIN parts ON ((parts.part = inherited.code)))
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
    COALESCE((ARRAY['failed'::text, 'unverified'::text, 'stale'::text])[worst.rank], 'verified'::text) AS verification_status,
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
            WHEN (judged.scanned_at IS NULL) THEN 'Run `stocktake scan`.'::text
            WHEN judged.is_stale THEN 'Scans have stopped. Start `stocktake worker`, or mend the job that runs them.'::text
            WHEN judged.partly_checked THEN 'Fix the registry or source that this one depends on, then scan again.'::text
            WHEN (worst.rank IS NOT NULL) THEN 'See the registries below it.'::text
            ELSE NULL::text
        END) AS next_action,
    (judged.model <> 'rollup'::text) AS is_leaf,
    (EXISTS ( SELECT
           FROM stocktake.pins p
          WHERE ((p.code = judged.code) AND (p.removed_at IS NULL)))) AS pinned,
    judged.scanned_at,
    judged.is_stale,
    judged.details,
    judged.every,
    judged.cost
   FROM (judged
     LEFT JOIN ( SELECT inherited.code,
            min(inherited.rank) AS rank
           FROM inherited
          GROUP BY inherited.code) worst USING (code));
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
CREATE TABLE stocktake.unmendable_units (
    plan_id bigint NOT NULL,
    "position" integer NOT NULL,
    unit text NOT NULL,
    reason text NOT NULL
);
CREATE TABLE stocktake.verification_contracts (
    code text NOT NULL,
    function_name text NOT NULL,
    check_sql text NOT NULL,
    description text NOT NULL
);
ALTER TABLE ONLY public.outbox ALTER COLUMN id SET DEFAULT nextval('public.outbox_id_seq'::regclass);
ALTER TABLE ONLY public.tickets ALTER COLUMN id SET DEFAULT nextval('public.tickets_id_seq'::regclass);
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
INSERT INTO public.outbox VALUES (2, 'issue_opened', NULL, NULL, '{"ref_id": "2", "ref_table": "tickets"}', 'issue_opened');
INSERT INTO public.outbox VALUES (3, 'issue_opened', NULL, NULL, '{"ref_id": "3", "ref_table": "tickets"}', 'issue_opened');
INSERT INTO public.outbox VALUES (4, 'issue_opened', NULL, NULL, '{"ref_id": "4", "ref_table": "tickets"}', 'issue_opened');
INSERT INTO public.outbox VALUES (5, 'issue_opened', NULL, NULL, '{"ref_id": "5", "ref_table": "tickets"}', 'issue_opened');
INSERT INTO public.outbox VALUES (6, 'issue_opened', NULL, NULL, '{"ref_id": "6", "ref_table": "tickets"}', 'issue_opened');
INSERT INTO public.outbox VALUES (7, 'issue_opened', NULL, NULL, '{"ref_id": "7", "ref_table": "tickets"}', 'issue_opened');
INSERT INTO public.outbox VALUES (8, 'issue_opened', NULL, NULL, '{"ref_id": "8", "ref_table": "tickets"}', 'issue_opened');
INSERT INTO public.outbox VALUES (9, 'issue_opened', NULL, NULL, '{"ref_id": "9", "ref_table": "tickets"}', 'issue_opened');
INSERT INTO public.outbox VALUES (10, 'issue_resolved', NULL, NULL, '{"ref_id": "9", "ref_table": "tickets"}', 'issue_resolved');
INSERT INTO public.outbox VALUES (11, 'issue_resolved', NULL, NULL, '{"ref_id": "7", "ref_table": "tickets"}', 'issue_resolved');
INSERT INTO public.outbox VALUES (12, 'issue_resolved', NULL, NULL, '{"ref_id": "3", "ref_table": "tickets"}', 'issue_resolved');
INSERT INTO public.outbox VALUES (13, 'issue_archived', NULL, NULL, '{"ref_id": "2", "ref_table": "tickets"}', 'issue_archived');
INSERT INTO public.photos VALUES (1, 'p.jpg');
INSERT INTO public.posts VALUES (1);
INSERT INTO public.tags VALUES (1);
INSERT INTO public.tags VALUES (2);
INSERT INTO public.tags VALUES (3);
INSERT INTO public.tags VALUES (4);
INSERT INTO public.tags VALUES (5);
INSERT INTO public.tickets VALUES (4, 'No row refers to 1 file in the folder photos.', 'thiếu_mã_định_danh', '{"counted": 1, "actual": 2, "orphan": 1, "phantom": 0, "gap": -1, "last_scan_date": null, "pending_files": 0, "ignored_files": 0, "derived_files": 0, "gap_parts": {"stray_files": -1}, "rows": 1, "count": 1, "next_action": "If the application still uses these files, add them to the rule''s `owns` or `ignore`. Otherwise move them to the quarantine, which can be undone. For a plan, run `stocktake plans propose stray_file:photos --action quarantine --by NAME`."}', 'warning', 'open', 'registry', 'photos', 'registries-pivot-count-integrity', 'data_fault', 'stray_file', 'stray_file:photos', 'a2132cab354fd03af7f354344839ba68eadd220fcb0fad8b1cbf0b9756eb80a9', 2, 0, '2027-01-01 03:39:51.102463+00', '2027-01-01 03:39:51.911313+00');
INSERT INTO public.tickets VALUES (5, 'In the catalog row of T, record_count is 3 but the live figure is 5.', 'sai_lệch_dữ_liệu', '{"counted": 3, "actual": 5, "orphan": 0, "phantom": 0, "gap": -2, "last_scan_date": null, "rows": 5, "gap_parts": {"stored_count_less_rows": -2}, "columns": {"record_count": {"stored": 3, "live": 5}}, "count": 1, "next_action": "Recount: set the stored counts to the live figures. For a plan, run `stocktake plans propose drift:T --action recount --by NAME`."}', 'warning', 'open', 'registry', 'T', 'registries-pivot-count-integrity', 'sync_fault', 'drift', 'drift:T', '65df488a4efffe4d1f9a102d397a8808e1b79a004372b26a355051a0f135e428', 2, 0, '2027-01-01 03:39:51.102463+00', '2027-01-01 03:39:51.911313+00');
INSERT INTO public.tickets VALUES (3, 'No row refers to 1 file in the folder up.', 'thiếu_mã_định_danh', '{"counted": 2, "actual": 2, "orphan": 1, "phantom": 1, "gap": 0, "last_scan_date": null, "pending_files": 0, "ignored_files": 0, "derived_files": 0, "gap_parts": {"stray_files": -1, "phantoms": 1}, "rows": 2, "count": 1, "next_action": "If the application still uses these files, add them to the rule''s `owns` or `ignore`. Otherwise move them to the quarantine, which can be undone. For a plan, run `stocktake plans propose stray_file:docs --action quarantine --by NAME`."}', 'warning', 'resolved', 'registry', 'docs', 'registries-pivot-count-integrity', 'data_fault', 'stray_file', 'stray_file:docs', 'b0d648546a780fc258f863dec01e359a302386f43e051be172b2200fe88ede54', 2, 0, '2027-01-01 03:39:51.102463+00', '2027-01-01 03:39:51.911313+00');
INSERT INTO public.tickets VALUES (2, '1 row of docs has no file in the folder up.', 'count_integrity_phantom', '{"counted": 2, "actual": 1, "orphan": 0, "phantom": 1, "gap": 1, "last_scan_date": null, "pending_files": 0, "ignored_files": 2, "derived_files": 0, "gap_parts": {"phantoms": 1}, "rows": 2, "model": "B", "examples": {"2": "lost.pdf is absent"}, "count": 1, "next_action": "Restore the files from a backup, or correct the rows if the files were removed on purpose. Name the backup with `backup`, or with `--from DIR`. For a plan, run `stocktake plans propose phantom:docs --action restore --by NAME`."}', 'warning', 'archived', 'registry', 'docs', 'registries-pivot-count-integrity', 'sync_fault', 'phantom', 'phantom:docs', '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', 3, 0, '2027-01-01 03:39:51.102463+00', '2027-01-01 03:39:59.269486+00');
INSERT INTO public.tickets VALUES (6, '1 point in the table public.note_chunks belongs to no row of notes that should be indexed.', 'kb_pg_sync_drift', '{"counted": 1, "actual": 1, "orphan": 0, "phantom": 0, "gap": 0, "last_scan_date": null, "mirror_points": 2, "pending_rows": 0, "rows": 1, "gap_parts": {}, "points": 1, "points_without_a_key": 0, "count": 1, "next_action": "Delete these points from the index. For a plan, run `stocktake plans propose ghost:notes --action delete_points --by NAME`."}', 'warning', 'open', 'registry', 'notes', 'registries-pivot-count-integrity', 'sync_fault', 'ghost', 'ghost:notes', '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', 2, 0, '2027-01-01 03:39:51.102463+00', '2027-01-01 03:39:51.911313+00');
INSERT INTO public.tickets VALUES (8, 'The check one found rows with 1 distinct value in the first column.', 'hc_finding_sql', '{"count": 1, "next_action": "Correct the rows that it found."}', 'warning', 'open', 'check', 'one', 'registries-pivot-count-integrity', 'data_fault', 'sql_check', 'sql_check:one', 'e915d9179c81074f566392b7b1510753cba7db6b16b836bb06de828f22de8d03', 2, 0, '2027-01-01 03:39:51.102463+00', '2027-01-01 03:39:51.911313+00');
INSERT INTO public.tickets VALUES (9, 'The check two found rows with 1 distinct value in the first column.', 'hc_finding_sql', '{"count": 1, "next_action": "Correct the rows that it found."}', 'warning', 'resolved', 'check', 'two', 'registries-pivot-count-integrity', 'data_fault', 'sql_check', 'sql_check:two', 'e915d9179c81074f566392b7b1510753cba7db6b16b836bb06de828f22de8d03', 1, 0, '2027-01-01 03:39:51.102463+00', '2027-01-01 03:39:51.102463+00');
INSERT INTO public.tickets VALUES (7, '1 point in the table public.chunks belongs to no row of posts that should be indexed.', 'kb_pg_sync_drift', '{"counted": 1, "actual": 1, "orphan": 0, "phantom": 0, "gap": 0, "last_scan_date": null, "mirror_points": 2, "pending_rows": 0, "rows": 1, "gap_parts": {}, "points": 1, "points_without_a_key": 0, "count": 1, "next_action": "Delete these points from the index. For a plan, run `stocktake plans propose ghost:posts --action delete_points --by NAME`."}', 'warning', 'resolved', 'registry', 'posts', 'registries-pivot-count-integrity', 'sync_fault', 'ghost', 'ghost:posts', '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', 2, 0, '2027-01-01 03:39:51.102463+00', '2027-01-01 03:39:51.911313+00');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-01 03:39:52.93504+00', 1, 'dev', 'proposed', 'Move 1 file to a new folder under .stocktake-quarantine/ in the folder up.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (2, '2027-01-01 03:39:53.625937+00', 2, 'dev', 'proposed', 'Delete 1 point, of 1 key, from the table public.chunks.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (3, '2027-01-01 03:39:54.417799+00', 3, 'dev', 'proposed', 'Move 1 file to a new folder under .stocktake-quarantine/ in the folder photos.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (4, '2027-01-01 03:39:55.402181+00', 4, 'dev', 'proposed', 'Delete 1 point, of 1 key, from the table public.note_chunks.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (5, '2027-01-01 03:39:55.889492+00', 1, 'ops', 'approved', NULL);
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (6, '2027-01-01 03:39:56.276031+00', 2, 'ops', 'approved', NULL);
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (7, '2027-01-01 03:39:58.690685+00', 2, 'stocktake', 'applied', 'Units: 1 done.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (8, '2027-01-01 03:39:58.910253+00', 5, 'stocktake', 'proposed', 'Set record_count in the row T of public.catalog to what is counted when the plan is applied.');
INSERT INTO stocktake.audit_log OVERRIDING SYSTEM VALUE VALUES (9, '2027-01-01 03:39:59.095005+00', 1, 'stocktake', 'applied', 'Units: 1 done.');
INSERT INTO stocktake.bindings OVERRIDING SYSTEM VALUE VALUES (1, 'postgres', '7725678891949824100', 'postgres', '7725678891949824100', 'stocktake', '2027-01-01 03:39:50.615026+00');
INSERT INTO stocktake.definitions VALUES ('phantom', DEFAULT, NULL, NULL, true);
INSERT INTO stocktake.definitions VALUES ('mis_stabled', DEFAULT, NULL, NULL, true);
INSERT INTO stocktake.event_type_registry VALUES ('issue_opened', 'An issue was opened or reopened');
INSERT INTO stocktake.event_type_registry VALUES ('issue_resolved', 'A full check no longer finds an issue');
INSERT INTO stocktake.event_type_registry VALUES ('issue_archived', 'A person archived an issue');
INSERT INTO stocktake.event_type_registry VALUES ('count_integrity.changed', 'An open issue has other units');
INSERT INTO stocktake.event_type_registry VALUES ('count_integrity.escalated', 'An issue stayed open past escalate_after');
INSERT INTO stocktake.event_type_registry VALUES ('label.classify', 'A long list needs a grouping dimension');
INSERT INTO stocktake.event_type_registry VALUES ('pin.created', 'A registry was pinned');
INSERT INTO stocktake.event_type_registry VALUES ('pin.removed', 'A registry was unpinned');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (1, 'issue_opened', 'tickets', '2', '2', 1, 1, 1, 'warning', NULL, NULL, '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (2, 'issue_opened', 'tickets', '3', '3', 2, 1, 1, 'warning', NULL, NULL, '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (3, 'issue_opened', 'tickets', '4', '4', 3, 1, 1, 'warning', NULL, NULL, '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (4, 'issue_opened', 'tickets', '5', '5', 4, 1, 1, 'warning', NULL, NULL, '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (5, 'issue_opened', 'tickets', '6', '6', 5, 1, 1, 'warning', NULL, NULL, '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (6, 'issue_opened', 'tickets', '7', '7', 6, 1, 1, 'warning', NULL, NULL, '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (7, 'issue_opened', 'tickets', '8', '8', 7, 1, 1, 'warning', NULL, NULL, '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (8, 'issue_opened', 'tickets', '9', '9', 8, 1, 1, 'warning', NULL, NULL, '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (9, 'issue_resolved', 'tickets', '9', '10', 8, 2, 0, 'warning', NULL, NULL, '2027-01-01 03:39:51.911313+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (10, 'issue_resolved', 'tickets', '7', '11', 6, 3, 0, 'warning', NULL, NULL, '2027-01-01 03:39:58.976925+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (11, 'issue_resolved', 'tickets', '3', '12', 2, 4, 0, 'warning', NULL, NULL, '2027-01-01 03:39:59.269486+00');
INSERT INTO stocktake.events OVERRIDING SYSTEM VALUE VALUES (12, 'issue_archived', 'tickets', '2', '13', 1, NULL, 1, 'warning', 'ops', 'known', '2027-01-01 03:39:59.720152+00');
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (2, 'stray_file:docs', 'stray_file:docs', 'stray_file', 'registry', 'docs', true, 4, false, true, 'No row refers to 1 file in the folder up.', 'If the application still uses these files, add them to the rule''s `owns` or `ignore`. Otherwise move them to the quarantine, which can be undone. For a plan, run `stocktake plans propose stray_file:docs --action quarantine --by NAME`.', '{"gap": 0, "rows": 2, "actual": 2, "orphan": 1, "counted": 2, "phantom": 1, "gap_parts": {"phantoms": 1, "stray_files": -1}, "derived_files": 0, "ignored_files": 0, "pending_files": 0, "last_scan_date": null}', 1, 0, 'b0d648546a780fc258f863dec01e359a302386f43e051be172b2200fe88ede54', 2, '2785885426', '2027-01-01 03:39:51.102463+00', false, NULL, NULL, 'docs', 'cdb464c185c33501c3d5ad539abcbd021555ca9f0e943553dd8464c6aab20d83', NULL, '2027-01-01 03:39:59.269486+00');
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (3, 'stray_file:photos', 'stray_file:photos', 'stray_file', 'registry', 'photos', true, 4, true, true, 'No row refers to 1 file in the folder photos.', 'If the application still uses these files, add them to the rule''s `owns` or `ignore`. Otherwise move them to the quarantine, which can be undone. For a plan, run `stocktake plans propose stray_file:photos --action quarantine --by NAME`.', '{"gap": -1, "rows": 1, "actual": 2, "orphan": 1, "counted": 1, "phantom": 0, "gap_parts": {"stray_files": -1}, "derived_files": 0, "ignored_files": 0, "pending_files": 0, "last_scan_date": null}', 1, 1, 'a2132cab354fd03af7f354344839ba68eadd220fcb0fad8b1cbf0b9756eb80a9', 2, '431072333', '2027-01-01 03:39:51.102463+00', false, NULL, NULL, 'photos', '80b727b1acdea612994031ad86c9d647379ceedab870443387d5a636a1c4dc07', NULL, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (4, 'drift:T', 'drift:T', 'drift', 'registry', 'T', true, 11, true, true, 'In the catalog row of T, record_count is 3 but the live figure is 5.', 'Recount: set the stored counts to the live figures. For a plan, run `stocktake plans propose drift:T --action recount --by NAME`.', '{"gap": -2, "rows": 5, "actual": 5, "orphan": 0, "columns": {"record_count": {"live": 5, "stored": 3}}, "counted": 3, "phantom": 0, "gap_parts": {"stored_count_less_rows": -2}, "last_scan_date": null}', 1, 1, '65df488a4efffe4d1f9a102d397a8808e1b79a004372b26a355051a0f135e428', 2, '2843612652', '2027-01-01 03:39:51.102463+00', false, NULL, NULL, 'T', '9285f2bc982335c7b6e318bf8037fd92a900e60c80831c79816e172f62e3deeb', NULL, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (7, 'sql_check:one', 'sql_check:one', 'sql_check', 'check', 'one', true, 24, true, true, 'The check one found rows with 1 distinct value in the first column.', 'Correct the rows that it found.', '{}', 1, 1, 'e915d9179c81074f566392b7b1510753cba7db6b16b836bb06de828f22de8d03', 2, '2843612652', '2027-01-01 03:39:51.102463+00', false, NULL, NULL, NULL, 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', NULL, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (8, 'sql_check:two', 'sql_check:two', 'sql_check', 'check', 'two', true, 24, false, true, 'The check two found rows with 1 distinct value in the first column.', 'Correct the rows that it found.', '{}', 1, 0, 'e915d9179c81074f566392b7b1510753cba7db6b16b836bb06de828f22de8d03', 1, '2843612652', '2027-01-01 03:39:51.102463+00', false, NULL, NULL, NULL, 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855', NULL, '2027-01-01 03:39:51.911313+00');
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (1, 'phantom:docs', 'phantom:docs', 'phantom', 'registry', 'docs', true, 2, true, true, '1 row of docs has no file in the folder up.', 'Restore the files from a backup, or correct the rows if the files were removed on purpose. Name the backup with `backup`, or with `--from DIR`. For a plan, run `stocktake plans propose phantom:docs --action restore --by NAME`.', '{"gap": 1, "rows": 2, "model": "B", "actual": 1, "orphan": 0, "counted": 2, "phantom": 1, "examples": {"2": "lost.pdf is absent"}, "gap_parts": {"phantoms": 1}, "derived_files": 0, "ignored_files": 2, "pending_files": 0, "last_scan_date": null}', 1, 1, '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', 2, '2785885426', '2027-01-01 03:39:51.102463+00', false, 1, NULL, 'docs', '269048f6db7a4f90bc3b4dbef61a39e0f327b7c6ccb175ac131b1d58e2e018db', NULL, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (5, 'ghost:notes', 'ghost:notes', 'ghost', 'registry', 'notes', true, 13, true, true, '1 point in the table public.note_chunks belongs to no row of notes that should be indexed.', 'Delete these points from the index. For a plan, run `stocktake plans propose ghost:notes --action delete_points --by NAME`.', '{"gap": 0, "rows": 1, "actual": 1, "orphan": 0, "points": 1, "counted": 1, "phantom": 0, "gap_parts": {}, "pending_rows": 0, "mirror_points": 2, "last_scan_date": null, "points_without_a_key": 0}', 1, 1, '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', 2, '1431119055', '2027-01-01 03:39:51.102463+00', false, NULL, NULL, 'notes', '5e4674d40cd70197f9535835fe5c6cb7a654392dde02b149ee613a6d140134dc', NULL, NULL);
INSERT INTO stocktake.findings OVERRIDING SYSTEM VALUE VALUES (6, 'ghost:posts', 'ghost:posts', 'ghost', 'registry', 'posts', true, 13, false, true, '1 point in the table public.chunks belongs to no row of posts that should be indexed.', 'Delete these points from the index. For a plan, run `stocktake plans propose ghost:posts --action delete_points --by NAME`.', '{"gap": 0, "rows": 1, "actual": 1, "orphan": 0, "points": 1, "counted": 1, "phantom": 0, "gap_parts": {}, "pending_rows": 0, "mirror_points": 2, "last_scan_date": null, "points_without_a_key": 0}', 1, 0, '615a53123d8152437d3ef75bb32a47c6aad98d6ba8505b8e8eeda63ea173fe42', 2, '1245402428', '2027-01-01 03:39:51.102463+00', false, NULL, NULL, 'posts', '5e4674d40cd70197f9535835fe5c6cb7a654392dde02b149ee613a6d140134dc', NULL, '2027-01-01 03:39:58.976925+00');
INSERT INTO stocktake.issue_units VALUES (1, '2', 'lost.pdf is absent', NULL);
INSERT INTO stocktake.issue_units VALUES (3, 'spare.jpg', '16 bytes, modified 2026-12-30 03:39 UTC', NULL);
INSERT INTO stocktake.issue_units VALUES (4, 'record_count', 'record_count is 3 but the live figure is 5', NULL);
INSERT INTO stocktake.issue_units VALUES (5, '2', '1 point: its row is absent', NULL);
INSERT INTO stocktake.issue_units VALUES (7, '1', '', NULL);
INSERT INTO stocktake.job_details VALUES (1, 'cleanup', 'phantom:docs', 1, '2027-01-01 03:39:51.102463+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (2, 'cleanup', 'stray_file:docs', 2, '2027-01-01 03:39:51.102463+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (3, 'cleanup', 'stray_file:photos', 3, '2027-01-01 03:39:51.102463+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (4, 'cleanup', 'drift:T', 4, '2027-01-01 03:39:51.102463+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (5, 'cleanup', 'ghost:notes', 5, '2027-01-01 03:39:51.102463+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (6, 'cleanup', 'ghost:posts', 6, '2027-01-01 03:39:51.102463+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (7, 'cleanup', 'sql_check:one', 7, '2027-01-01 03:39:51.102463+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (8, 'cleanup', 'sql_check:two', 8, '2027-01-01 03:39:51.102463+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (9, 'cleanup', 'plan 1', NULL, '2027-01-01 03:39:55.880073+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (10, 'cleanup', 'plan 2', NULL, '2027-01-01 03:39:56.272141+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (11, 'cleanup', 'ghost:posts', 10, '2027-01-01 03:39:58.976925+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (12, 'cleanup', 'stray_file:docs', 11, '2027-01-01 03:39:59.269486+00', NULL, NULL);
INSERT INTO stocktake.job_details VALUES (13, 'cleanup', 'phantom:docs', 12, '2027-01-01 03:39:59.720152+00', NULL, NULL);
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
INSERT INTO stocktake.migrations VALUES ('0001_core', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.migrations VALUES ('0003_event_types', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.migrations VALUES ('0005_jobs', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.migrations VALUES ('0006_cleanup', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.migrations VALUES ('0007_surface', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.migrations VALUES ('0008_web', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.migrations VALUES ('0009_memory', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.migrations VALUES ('0010_plans_and_units', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.migrations VALUES ('0011_status', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.migrations VALUES ('0012_pieces', '2027-01-01 03:39:50.065283+00');
INSERT INTO stocktake.notes VALUES ('mentions in /srv/site/photos/', 'd41d8cd9-8f00-b204-e980-0998ecf8427e', '', '{"digest": "99bc9391bbac605166f198618c18414dbe8c7b89baddaab6322d3d8e936deb62", "searched_at": 1798774791.0773196, "mentions": 0, "over_budget": [], "unreadable": {}}');
INSERT INTO stocktake.notes VALUES ('mentions in /srv/site/up/', 'd41d8cd9-8f00-b204-e980-0998ecf8427e', '', '{"digest": "", "searched_at": 0, "mentions": 0, "over_budget": [], "unreadable": {}}');
INSERT INTO stocktake.plan_units VALUES (3, 1, 'spare.jpg', 'move 16 bytes', '{"path": "spare.jpg", "root": "photos", "size": 16, "in_doubt": false, "modified": 1798601989.77601}', 'planned', '{}', NULL, NULL);
INSERT INTO stocktake.plan_units VALUES (4, 1, '2', 'delete 1 point', '{"points": ["2"]}', 'planned', '{}', NULL, NULL);
INSERT INTO stocktake.plan_units VALUES (2, 1, '2', 'delete 1 point', '{"points": ["2"]}', 'done', '{"points": [{"id": "2", "packed": "eAGrVkrKT6lUslJQKinPV9JRUMpMAXGMQMyC/OISCKcWANenCjY=", "values": {"post": [2]}}], "records": [], "is_complete": true}', NULL, 'delete 1 point');
INSERT INTO stocktake.plan_units VALUES (5, 1, 'record_count', '3 -> 5', '{"live": 5, "stored": 3}', 'planned', '{}', NULL, NULL);
INSERT INTO stocktake.plan_units VALUES (1, 1, 'old/leftover.pdf', 'move 19 bytes', '{"path": "old/leftover.pdf", "root": "up", "size": 19, "in_doubt": false, "modified": 1798601989.7758682}', 'done', '{"intended": true}', NULL, NULL);
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (3, 3, 'quarantine', 'pending', 'Move 1 file to a new folder under .stocktake-quarantine/ in the folder photos.', '{}', '{"call": null, "identity of photos": "4c18ae2a2a909f50:10092124"}', '611a66a1afec5cc59da847f37b876f70a8d7ec4486f7325f0433b864a1ba40f5', 1, 0, 16, 1, 2, false, false, true, 'bf6825f80bb94580b1f5e1c1e88de769', true, 'dev', '2027-01-01 03:39:54.40811+00', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, '{}', '{}', 0, NULL, 'postgres', '7725678891949824100');
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (4, 5, 'delete_points', 'pending', 'Delete 1 point, of 1 key, from the table public.note_chunks.', '{}', '{"key": "note", "call": null, "rows": "public.notes", "table": "note_chunks", "where": null, "qdrant": null, "collection": null, "rows_where": null, "api_key_env": "QDRANT_API_KEY"}', '377006d8a868b7771d22c1dc0a5b29e464a5767cfbbf5190abbce125753721f2', 1, 0, 0, 1, 2, false, false, true, 'e1699c83106e4b378d30c3458115dcd9', true, 'dev', '2027-01-01 03:39:55.384064+00', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, '{}', '{}', 0, NULL, 'postgres', '7725678891949824100');
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (5, 4, 'recount', 'pending', 'Set record_count in the row T of public.catalog to what is counted when the plan is applied.', '{}', '{"call": null, "catalog": "public.catalog"}', '4aeb34de2fe3efd069fb6709f99d3cead8a525ad25029c23560c7a3ccef4c969', 1, 0, 0, 0, 0, false, false, true, '5ae6ace134e2410d99f6a80b0181e6ee', false, 'stocktake', '2027-01-01 03:39:58.888898+00', NULL, NULL, NULL, NULL, NULL, false, NULL, NULL, '{}', '{}', 0, NULL, 'postgres', '7725678891949824100');
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (2, 6, 'delete_points', 'applied', 'Delete 1 point, of 1 key, from the table public.chunks.', '{}', '{"key": "post", "call": null, "rows": "public.posts", "table": "chunks", "where": null, "qdrant": null, "collection": null, "rows_where": null, "api_key_env": "QDRANT_API_KEY"}', 'eaf0fd0490e396a60107cf728e5164cfde234565285e5c8a8b4d19153aa63a25', 1, 0, 0, 1, 2, false, false, true, '36a36c6d9d0841b8848733a13ba06bb0', true, 'dev', '2027-01-01 03:39:53.612777+00', 'ops', '2027-01-01 03:39:56.272141+00', NULL, '2027-01-01 03:39:58.675009+00', 2, false, NULL, 'Units: 1 done.', '{}', '{}', 0, NULL, 'postgres', '7725678891949824100');
INSERT INTO stocktake.plans OVERRIDING SYSTEM VALUE VALUES (1, 2, 'quarantine', 'applied', 'Move 1 file to a new folder under .stocktake-quarantine/ in the folder up.', '{}', '{"call": null, "identity of up": "4c18ae2a2a909f50:10092120"}', '9f1293bd2a576d85fba0de7c011f50de5bf3accc7d05191a8a35f1eb3badde1b', 1, 0, 19, 1, 2, false, false, true, '6088498b673a43f0b308743963bbf84f', true, 'dev', '2027-01-01 03:39:52.929126+00', 'ops', '2027-01-01 03:39:55.880073+00', NULL, '2027-01-01 03:39:59.087838+00', 3, false, NULL, 'Units: 1 done.', '{}', '{}', 0, NULL, 'postgres', '7725678891949824100');
INSERT INTO stocktake.procrastinate_events VALUES (1, 1, 'deferred', '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.procrastinate_events VALUES (2, 2, 'deferred', '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.procrastinate_events VALUES (3, 3, 'deferred', '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.procrastinate_events VALUES (4, 4, 'deferred', '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.procrastinate_events VALUES (5, 5, 'deferred', '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.procrastinate_events VALUES (6, 6, 'deferred', '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.procrastinate_events VALUES (7, 7, 'deferred', '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.procrastinate_events VALUES (8, 8, 'deferred', '2027-01-01 03:39:51.102463+00');
INSERT INTO stocktake.procrastinate_events VALUES (9, 9, 'deferred', '2027-01-01 03:39:55.880073+00');
INSERT INTO stocktake.procrastinate_events VALUES (10, 10, 'deferred', '2027-01-01 03:39:56.272141+00');
INSERT INTO stocktake.procrastinate_events VALUES (11, 9, 'started', '2027-01-01 03:39:56.721667+00');
INSERT INTO stocktake.procrastinate_events VALUES (12, 10, 'started', '2027-01-01 03:39:56.772816+00');
INSERT INTO stocktake.procrastinate_events VALUES (13, 1, 'started', '2027-01-01 03:39:56.805995+00');
INSERT INTO stocktake.procrastinate_events VALUES (14, 1, 'succeeded', '2027-01-01 03:39:58.593349+00');
INSERT INTO stocktake.procrastinate_events VALUES (15, 2, 'started', '2027-01-01 03:39:58.604665+00');
INSERT INTO stocktake.procrastinate_events VALUES (16, 2, 'succeeded', '2027-01-01 03:39:58.622616+00');
INSERT INTO stocktake.procrastinate_events VALUES (17, 3, 'started', '2027-01-01 03:39:58.632932+00');
INSERT INTO stocktake.procrastinate_events VALUES (18, 3, 'succeeded', '2027-01-01 03:39:58.675976+00');
INSERT INTO stocktake.procrastinate_events VALUES (19, 4, 'started', '2027-01-01 03:39:58.689743+00');
INSERT INTO stocktake.procrastinate_events VALUES (20, 4, 'succeeded', '2027-01-01 03:39:58.933911+00');
INSERT INTO stocktake.procrastinate_events VALUES (21, 5, 'started', '2027-01-01 03:39:58.950333+00');
INSERT INTO stocktake.procrastinate_events VALUES (22, 5, 'succeeded', '2027-01-01 03:39:58.986255+00');
INSERT INTO stocktake.procrastinate_events VALUES (23, 6, 'started', '2027-01-01 03:39:58.995373+00');
INSERT INTO stocktake.procrastinate_events VALUES (24, 11, 'deferred', '2027-01-01 03:39:58.976925+00');
INSERT INTO stocktake.procrastinate_events VALUES (25, 6, 'succeeded', '2027-01-01 03:39:59.030125+00');
INSERT INTO stocktake.procrastinate_events VALUES (26, 10, 'succeeded', '2027-01-01 03:39:59.032957+00');
INSERT INTO stocktake.procrastinate_events VALUES (27, 7, 'started', '2027-01-01 03:39:59.034799+00');
INSERT INTO stocktake.procrastinate_events VALUES (28, 8, 'started', '2027-01-01 03:39:59.046046+00');
INSERT INTO stocktake.procrastinate_events VALUES (29, 7, 'succeeded', '2027-01-01 03:39:59.046446+00');
INSERT INTO stocktake.procrastinate_events VALUES (30, 11, 'started', '2027-01-01 03:39:59.056139+00');
INSERT INTO stocktake.procrastinate_events VALUES (31, 8, 'succeeded', '2027-01-01 03:39:59.058292+00');
INSERT INTO stocktake.procrastinate_events VALUES (32, 11, 'succeeded', '2027-01-01 03:39:59.065846+00');
INSERT INTO stocktake.procrastinate_events VALUES (33, 12, 'deferred', '2027-01-01 03:39:59.269486+00');
INSERT INTO stocktake.procrastinate_events VALUES (34, 9, 'succeeded', '2027-01-01 03:39:59.321372+00');
INSERT INTO stocktake.procrastinate_events VALUES (35, 12, 'started', '2027-01-01 03:39:59.337959+00');
INSERT INTO stocktake.procrastinate_events VALUES (36, 12, 'succeeded', '2027-01-01 03:39:59.343695+00');
INSERT INTO stocktake.procrastinate_events VALUES (37, 13, 'deferred', '2027-01-01 03:39:59.720152+00');
INSERT INTO stocktake.procrastinate_jobs VALUES (1, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "phantom:docs"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (2, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "stray_file:docs"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (3, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "stray_file:photos"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (4, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "drift:T"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (5, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "ghost:notes"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (6, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "ghost:posts"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (10, 'stocktake', 'plan', 3, NULL, NULL, '{"plan_id": 2}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (7, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "sql_check:one"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (8, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "sql_check:two"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (11, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "ghost:posts"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (9, 'stocktake', 'plan', 3, NULL, NULL, '{"plan_id": 1}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (12, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "stray_file:docs"}', 'succeeded', NULL, 1, false, NULL);
INSERT INTO stocktake.procrastinate_jobs VALUES (13, 'stocktake', 'workflow', 1, NULL, NULL, '{"coalesce_key": "phantom:docs"}', 'todo', NULL, 0, false, NULL);
INSERT INTO stocktake.registries VALUES ('T', 'T', 'A', 'tags', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', true, 3, 5, 0, 0, true, '{"rows": 5, "checked": {"stored count": 1}, "gap_parts": {"stored_count_less_rows": -2}}', '2027-01-01 03:39:51.524936+00', '00:00:00.002911');
INSERT INTO stocktake.registries VALUES ('notes', 'notes', 'A', 'notes', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', false, 1, 1, 0, 0, true, '{"rows": 1, "checked": {"point": 2}, "gap_parts": {}, "pending_rows": 0, "mirror_points": 2}', '2027-01-01 03:39:51.524936+00', '00:00:00.026729');
INSERT INTO stocktake.registries VALUES ('photos', 'photos', 'B', 'photos', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', false, 1, 2, 1, 0, true, '{"rows": 1, "checked": {"file": 2}, "gap_parts": {"stray_files": -1}, "derived_files": 0, "ignored_files": 0, "pending_files": 0}', '2027-01-01 03:39:51.524936+00', '00:00:00.057776');
INSERT INTO stocktake.registries VALUES ('posts', 'posts', 'A', 'posts', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', false, 1, 1, 0, 0, true, '{"rows": 1, "checked": {"point": 1}, "gap_parts": {}, "pending_rows": 0, "mirror_points": 1}', '2027-01-01 03:39:58.701773+00', '00:00:00.050594');
INSERT INTO stocktake.registries VALUES ('docs', 'docs', 'B', 'docs', NULL, NULL, NULL, NULL, '00:10:00', '00:30:00', '{}', false, 2, 1, 0, 1, true, '{"rows": 2, "checked": {"file": 1}, "gap_parts": {"phantoms": 1}, "derived_files": 0, "ignored_files": 2, "pending_files": 0}', '2027-01-01 03:39:59.096932+00', '00:00:00.015678');
INSERT INTO stocktake.registry_history VALUES ('T', '2027-01-01 03:00:00+00', 3, 5, 0, 0, 2);
INSERT INTO stocktake.registry_history VALUES ('notes', '2027-01-01 03:00:00+00', 1, 1, 0, 0, 1);
INSERT INTO stocktake.registry_history VALUES ('photos', '2027-01-01 03:00:00+00', 1, 2, 1, 0, 1);
INSERT INTO stocktake.registry_history VALUES ('posts', '2027-01-01 03:00:00+00', 1, 1, 0, 0, 1);
INSERT INTO stocktake.registry_history VALUES ('docs', '2027-01-01 03:00:00+00', 2, 1, 0, 1, 2);
INSERT INTO stocktake.scans VALUES (1, '2027-01-01 03:39:50.60832+00', '2027-01-01 03:39:51.151712+00', true, NULL);
INSERT INTO stocktake.scans VALUES (2, '2027-01-01 03:39:51.524936+00', '2027-01-01 03:39:51.970032+00', true, NULL);
INSERT INTO stocktake.scans VALUES (3, '2027-01-01 03:39:58.701773+00', '2027-01-01 03:39:59.016831+00', true, 'plan');
INSERT INTO stocktake.scans VALUES (4, '2027-01-01 03:39:59.096932+00', '2027-01-01 03:39:59.316635+00', true, 'plan');
INSERT INTO stocktake.scopes VALUES ('site checks', 2);
INSERT INTO stocktake.scopes VALUES ('T', 2);
INSERT INTO stocktake.scopes VALUES ('notes', 2);
INSERT INTO stocktake.scopes VALUES ('one', 2);
INSERT INTO stocktake.scopes VALUES ('photos', 2);
INSERT INTO stocktake.scopes VALUES ('public.tickets', 2);
INSERT INTO stocktake.scopes VALUES ('two', 2);
INSERT INTO stocktake.scopes VALUES ('posts', 3);
INSERT INTO stocktake.scopes VALUES ('registries', 4);
INSERT INTO stocktake.scopes VALUES ('docs', 4);
INSERT INTO stocktake.scopes VALUES ('public.catalog', 4);
INSERT INTO stocktake.scopes VALUES ('watched-database', 4);
INSERT INTO stocktake.site_checks VALUES (true, '00:30:00', '2027-01-01 03:39:51.524936+00');
INSERT INTO stocktake.verification_contracts VALUES ('count_integrity', 'stocktake.fn_count_integrity_check', 'SELECT code, ok, reason FROM stocktake.fn_count_integrity_check()', 'Passes when every row is ok. Fails when a count is wrong, a source is unreadable, or scans have stopped.');
SELECT pg_catalog.setval('public.outbox_id_seq', 13, true);
SELECT pg_catalog.setval('public.tickets_id_seq', 9, true);
SELECT pg_catalog.setval('stocktake.audit_log_id_seq', 9, true);
SELECT pg_catalog.setval('stocktake.bindings_id_seq', 1, true);
SELECT pg_catalog.setval('stocktake.events_id_seq', 12, true);
SELECT pg_catalog.setval('stocktake.findings_id_seq', 16, true);
SELECT pg_catalog.setval('stocktake.job_decisions_id_seq', 1, false);
SELECT pg_catalog.setval('stocktake.pins_id_seq', 1, false);
SELECT pg_catalog.setval('stocktake.plans_id_seq', 5, true);
SELECT pg_catalog.setval('stocktake.procrastinate_events_id_seq', 37, true);
SELECT pg_catalog.setval('stocktake.procrastinate_jobs_id_seq', 13, true);
SELECT pg_catalog.setval('stocktake.procrastinate_periodic_defers_id_seq', 1, false);
SELECT pg_catalog.setval('stocktake.procrastinate_workers_id_seq', 1, true);
SELECT pg_catalog.setval('stocktake.scan_numbers', 4, true);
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
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.photos
    ADD CONSTRAINT photos_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.posts
    ADD CONSTRAINT posts_pkey PRIMARY KEY (id);
ALTER TABLE public.outbox
    ADD CONSTRAINT stocktake_signal_not_data CHECK (
CASE
    WHEN ((stocktake_type IS NOT NULL) OR (event_type = ANY ('{count_integrity.changed,count_integrity.escalated,label.classify,pin.created,pin.removed}'::text[]))) THEN (((COALESCE(stocktake_type, event_type) = event_type) AND (payload = jsonb_build_object('ref_table', (payload ->> 'ref_table'::text), 'ref_id', (payload ->> 'ref_id'::text))) AND ((length((payload ->> 'ref_table'::text)) >= 1) AND (length((payload ->> 'ref_table'::text)) <= 63)) AND ((length((payload ->> 'ref_id'::text)) >= 1) AND (length((payload ->> 'ref_id'::text)) <= 64))) IS TRUE)
    ELSE NULL::boolean
END) NOT VALID;
ALTER TABLE ONLY public.tickets
    ADD CONSTRAINT tickets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.audit_log
    ADD CONSTRAINT audit_log_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.bindings
    ADD CONSTRAINT bindings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.browser_sessions
    ADD CONSTRAINT browser_sessions_pkey PRIMARY KEY (secret_hash);
ALTER TABLE ONLY stocktake.definitions
    ADD CONSTRAINT definitions_pkey PRIMARY KEY (condition);
ALTER TABLE ONLY stocktake.digest_items
    ADD CONSTRAINT digest_items_pkey PRIMARY KEY (scan_id, coalesce_key, change);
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
ALTER TABLE ONLY stocktake.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (topic, key_hash);
ALTER TABLE ONLY stocktake.findings
    ADD CONSTRAINT one_finding_per_key UNIQUE (coalesce_key);
ALTER TABLE ONLY stocktake.pieces
    ADD CONSTRAINT pieces_pkey PRIMARY KEY (scan_id, name);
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
ALTER TABLE ONLY stocktake.tokens
    ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY stocktake.tokens
    ADD CONSTRAINT tokens_secret_hash_key UNIQUE (secret_hash);
ALTER TABLE ONLY stocktake.unmendable_units
    ADD CONSTRAINT unmendable_units_pkey PRIMARY KEY (plan_id, "position");
ALTER TABLE ONLY stocktake.verification_contracts
    ADD CONSTRAINT verification_contracts_pkey PRIMARY KEY (code);
CREATE UNIQUE INDEX stocktake_one_issue_per_key_54469df4 ON public.tickets USING btree (coalesce_key) WHERE (source = 'registries-pivot-count-integrity'::text);
CREATE INDEX audit_log_of_a_plan ON stocktake.audit_log USING btree (plan_id, id);
CREATE INDEX events_by_age ON stocktake.events USING btree (created_at) WHERE (actor IS NULL);
CREATE INDEX events_of_a_finding ON stocktake.events USING btree (finding_id, id);
CREATE INDEX events_of_a_scan ON stocktake.events USING btree (scan_id);
CREATE INDEX findings_that_hold ON stocktake.findings USING btree (scope) WHERE holds;
CREATE INDEX idx_procrastinate_jobs_worker_not_null ON stocktake.procrastinate_jobs USING btree (worker_id) WHERE ((worker_id IS NOT NULL) AND (status = 'doing'::stocktake.procrastinate_job_status));
CREATE INDEX idx_procrastinate_workers_last_heartbeat ON stocktake.procrastinate_workers USING btree (last_heartbeat);
CREATE INDEX issue_units_in_order ON stocktake.issue_units USING btree (finding_id, stocktake.unit_order(unit) COLLATE "C");
CREATE INDEX items_of_a_digest ON stocktake.digest_items USING btree (announced_by);
CREATE INDEX jobs_about_a_subject ON stocktake.job_details USING btree (subject, job_id);
CREATE INDEX jobs_in_line ON stocktake.procrastinate_jobs USING btree (lock, id) WHERE (status = ANY (ARRAY['todo'::stocktake.procrastinate_job_status, 'doing'::stocktake.procrastinate_job_status]));
CREATE INDEX jobs_of_an_event ON stocktake.job_details USING btree (event_id);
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
CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON stocktake.audit_log FOR EACH STATEMENT EXECUTE FUNCTION stocktake.refuse_rewriting();
CREATE TRIGGER decisions_are_kept BEFORE DELETE ON stocktake.audit_log FOR EACH ROW WHEN (((old.actor <> 'stocktake'::text) OR (old.act <> ALL (ARRAY['proposed'::text, 'superseded'::text])))) EXECUTE FUNCTION stocktake.refuse_rewriting();
CREATE TRIGGER deleted_only_with_its_plan BEFORE DELETE ON stocktake.audit_log FOR EACH STATEMENT WHEN ((pg_trigger_depth() = 0)) EXECUTE FUNCTION stocktake.refuse_rewriting();
CREATE TRIGGER procrastinate_jobs_notify_queue_job_aborted_v1 AFTER UPDATE OF abort_requested ON stocktake.procrastinate_jobs FOR EACH ROW WHEN (((old.abort_requested = false) AND (new.abort_requested = true) AND (new.status = 'doing'::stocktake.procrastinate_job_status))) EXECUTE FUNCTION stocktake.procrastinate_notify_queue_abort_job_v1();
CREATE TRIGGER procrastinate_jobs_notify_queue_job_inserted_v1 AFTER INSERT ON stocktake.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::stocktake.procrastinate_job_status)) EXECUTE FUNCTION stocktake.procrastinate_notify_queue_job_inserted_v1();
CREATE TRIGGER procrastinate_trigger_abort_requested_events_v1 AFTER UPDATE OF abort_requested ON stocktake.procrastinate_jobs FOR EACH ROW WHEN ((new.abort_requested = true)) EXECUTE FUNCTION stocktake.procrastinate_trigger_abort_requested_events_procedure_v1();
CREATE TRIGGER procrastinate_trigger_delete_jobs_v1 BEFORE DELETE ON stocktake.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION stocktake.procrastinate_unlink_periodic_defers_v1();
CREATE TRIGGER procrastinate_trigger_scheduled_events_v1 AFTER INSERT OR UPDATE ON stocktake.procrastinate_jobs FOR EACH ROW WHEN (((new.scheduled_at IS NOT NULL) AND (new.status = 'todo'::stocktake.procrastinate_job_status))) EXECUTE FUNCTION stocktake.procrastinate_trigger_function_scheduled_events_v1();
CREATE TRIGGER procrastinate_trigger_status_events_insert_v1 AFTER INSERT ON stocktake.procrastinate_jobs FOR EACH ROW WHEN ((new.status = 'todo'::stocktake.procrastinate_job_status)) EXECUTE FUNCTION stocktake.procrastinate_trigger_function_status_events_insert_v1();
CREATE TRIGGER procrastinate_trigger_status_events_update_v1 AFTER UPDATE OF status ON stocktake.procrastinate_jobs FOR EACH ROW EXECUTE FUNCTION stocktake.procrastinate_trigger_function_status_events_update_v1();
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT stocktake_register_before_emit FOREIGN KEY (stocktake_type) REFERENCES stocktake.event_type_registry(event_type) NOT VALID;
ALTER TABLE ONLY stocktake.audit_log
    ADD CONSTRAINT audit_log_plan_id_fkey FOREIGN KEY (plan_id) REFERENCES stocktake.plans(id) ON DELETE CASCADE;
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
