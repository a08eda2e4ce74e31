-- name: holds
strpos({column}::text, {text}) > 0
