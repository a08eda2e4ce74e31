-- name: computed
-- concat, unlike coalesce, lets the expression return several rows.
concat({expression})

-- name: both
({first} AND {second})
