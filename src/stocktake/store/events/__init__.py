"""Events, and the jobs that carry them to the workflow, to people and to programs.

`outbox.emit` writes an event, which holds only a reference, and queues a job for each subscriber in the same
transaction. Nobody polls the outbox, so an event that commits late cannot be missed, and one that rolls back is never
sent. A job may run twice, and is dead once it has used up its attempts.

Jobs in the same line run in the order in which they were queued. That is the order in which the events happened,
because whoever changes an issue holds the issue lock. `digests` fixes what people are told when a scan commits.
"""
