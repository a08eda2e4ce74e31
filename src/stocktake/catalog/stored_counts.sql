-- name: newest_records
-- How many of the newest $1 birth records belong to rows that Stocktake wrote.
SELECT count(*) FROM ({records} ORDER BY {order} DESC LIMIT $1) AS newest (code, collection)
WHERE (code, collection) IN ({own});
