"""Messages for people, webhooks for programs, and the heartbeat for an outside monitor.

These modules only send. What to send, to whom and in which order is fixed in `events` when a scan commits, so a retry
sends the same message. A failure raises `DeliveryFailed`, which the worker retries unless it is `Gone`. URLs and
secrets come from the environment, and no error message repeats one.
"""
