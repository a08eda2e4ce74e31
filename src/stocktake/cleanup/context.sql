-- name: unverifiable
SELECT summary FROM {schema}.findings WHERE holds AND condition = 'unverifiable' AND scope = ANY (%(scopes)s) LIMIT 1;
