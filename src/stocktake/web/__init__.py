"""The pages, the JSON API and the metrics. They show what scans have recorded, and record what people decide.

A request passes `gate` (host, origin and size) and `access` (who may read and decide). A route in `pages` or `api`
then reads one snapshot of the store through `store.issues`, `store.events` and `cleanup`, which hold the queries and
the rules. Only the tokens have SQL here. Making a plan is the one request that reads the watched site, and none
writes to it.

Pages have no scripts, and escape whatever came from a user. The server uses a few connections, each for a limited
time, so that it can neither crowd out the site nor hang with the store.

A page may be hours old when its form arrives, two people may decide at once, and a click may be sent twice. So each
form carries the state that it showed. The store compares that under a lock, and refuses with the news if it has
changed. The same person's repeat of a decision counts as a success.
"""
