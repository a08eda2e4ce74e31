-- name: not_arriving
(filename_disk IS NOT NULL OR {created} NOT BETWEEN now() - interval '15 minutes' AND now() + interval '1 minute')

-- name: attached
id IN (SELECT blob_id FROM {attachments})

-- name: disk_path
substr(key, 1, 2) || '/' || substr(key, 3, 2) || '/' || key
